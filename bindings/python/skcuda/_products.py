"""The part of `linalg` that needs no factorisation. `handle` is a cuBLAS handle, or None."""

import functools
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pycuda import gpuarray
from pycuda.gpuarray import GPUArray

from . import _kernels
from . import _matrices as matrices
from ._matrices import blas, contiguous, leading, matrix_shape, order_of, precision, writable


def _operated_shape(a: GPUArray, trans: str) -> tuple[int, int]:
    if trans.lower() not in ("n", "t", "c"):
        raise ValueError(f"a transposition is 'N', 'T' or 'C', not {trans!r}")
    rows, columns = matrix_shape(a)
    return (rows, columns) if trans.lower() == "n" else (columns, rows)


def add_dot(
    a_gpu: GPUArray,
    b_gpu: GPUArray,
    c_gpu: GPUArray,
    transa: str = "N",
    transb: str = "N",
    alpha: complex = 1.0,
    beta: complex = 1.0,
    handle: int | None = None,
) -> GPUArray:
    """c = alpha * op(a) @ op(b) + beta * c. Returns `c_gpu`."""
    gemm = blas(precision(a_gpu, b_gpu, c_gpu) + "gemm", handle)
    (m, k), (inner, n) = _operated_shape(a_gpu, transa), _operated_shape(b_gpu, transb)
    if k != inner or c_gpu.shape != (m, n):
        raise ValueError(f"a product of {(m, k)} and {(inner, n)} cannot give {c_gpu.shape}")
    order = order_of(c_gpu)
    if not leading(c_gpu, order):
        raise ValueError("the result's rows or columns must be contiguous")
    a, b = matrices.in_order(a_gpu, order), matrices.in_order(b_gpu, order)
    if order == "C":
        a, b, transa, transb, m, n = b, a, transb, transa, n, m
    lda, ldb, ldc = (leading(each, order) for each in (a, b, c_gpu))
    gemm(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c_gpu, ldc)
    return c_gpu


def dot(
    x_gpu: GPUArray,
    y_gpu: GPUArray,
    transa: str = "N",
    transb: str = "N",
    handle: int | None = None,
    out: GPUArray | None = None,
) -> Any:
    """A matrix product in the order of `x_gpu`; of two vectors, an unconjugated host scalar."""
    x_is_vector, y_is_vector = len(x_gpu.shape) == 1, len(y_gpu.shape) == 1
    if x_is_vector and y_is_vector:
        if x_gpu.size != y_gpu.size:
            raise ValueError(f"the vectors have {x_gpu.size} and {y_gpu.size} elements")
        name = precision(x_gpu, y_gpu) + ("dotu" if matrices.is_complex(x_gpu) else "dot")
        return blas(name, handle)(x_gpu.size, contiguous(x_gpu), 1, contiguous(y_gpu), 1)
    x = contiguous(x_gpu).reshape(1, x_gpu.size) if x_is_vector else x_gpu
    y = contiguous(y_gpu).reshape(y_gpu.size, 1) if y_is_vector else y_gpu
    shape = (_operated_shape(x, transa)[0], _operated_shape(y, transb)[1])
    if out is None:
        out = matrices.empty(shape, x.dtype, order_of(y if x_is_vector else x))
    elif len(out.shape) == 1:
        out = writable(out).reshape(shape)
    add_dot(x, y, out, transa, transb, 1, 0, handle)
    return out.reshape(out.size) if (x_is_vector or y_is_vector) and 1 in shape else out


def mdot(*args: GPUArray, handle: int | None = None) -> Any:
    """The product of all the arrays, from the left."""
    return functools.reduce(functools.partial(dot, handle=handle), args)


def _check_diagonal(d_gpu: GPUArray, size: int) -> None:
    if d_gpu.size != size or size not in d_gpu.shape:
        raise ValueError(f"the diagonal needs {size} elements, not the shape {d_gpu.shape}")


def dot_diag(
    d_gpu: GPUArray,
    a_gpu: GPUArray,
    trans: str = "N",
    overwrite: bool = False,
    handle: int | None = None,
) -> GPUArray:
    """diag(d) @ a, or a @ diag(d) when `trans` is 'T'."""
    _check_diagonal(d_gpu, _operated_shape(a_gpu, trans)[0])
    dgmm = blas(precision(d_gpu, a_gpu) + "dgmm", handle)
    a = writable(a_gpu) if overwrite else contiguous(a_gpu)
    order = order_of(a)
    result = a if overwrite else matrices.empty(a.shape, a.dtype, order)
    side = "L" if (trans.lower() == "n") == (order == "F") else "R"
    m, n = matrices.stored_shape(a, order)
    dgmm(side, m, n, a, m, contiguous(d_gpu), 1, result, m)
    return result


def add_diag(
    d_gpu: GPUArray, a_gpu: GPUArray, overwrite: bool = False, handle: int | None = None
) -> GPUArray:
    size = matrices.square_size(a_gpu)
    _check_diagonal(d_gpu, size)
    result = writable(a_gpu) if overwrite else a_gpu.copy()
    blas(precision(d_gpu, a_gpu) + "axpy", handle)(size, 1, contiguous(d_gpu), 1, result, size + 1)
    return result


def transpose(a_gpu: GPUArray, handle: int | None = None) -> GPUArray:
    """A row-major copy of the transpose."""
    result = matrices.empty(matrix_shape(a_gpu)[::-1], a_gpu.dtype)
    return matrices.assign(result, a_gpu, "t", handle)


def hermitian(a_gpu: GPUArray, handle: int | None = None) -> GPUArray:
    """A row-major copy of the conjugate transpose."""
    result = matrices.empty(matrix_shape(a_gpu)[::-1], a_gpu.dtype)
    return matrices.assign(result, matrices.in_order(a_gpu, "C"), "c", handle)


def conj(x_gpu: GPUArray, overwrite: bool = False) -> GPUArray:
    """A real array is returned as it is."""
    if not matrices.is_complex(x_gpu):
        return x_gpu
    x = writable(x_gpu) if overwrite else contiguous(x_gpu)
    result = x if overwrite else gpuarray.empty_like(x)
    _kernels.conjugate(result, x)
    return result


def multiply(x_gpu: GPUArray, y_gpu: GPUArray, overwrite: bool = False) -> GPUArray:
    """The product element by element; `overwrite` puts it in `y_gpu`."""
    if x_gpu.shape != y_gpu.shape:
        raise ValueError(f"the shapes {x_gpu.shape} and {y_gpu.shape} differ")
    dtype = np.result_type(x_gpu.dtype, y_gpu.dtype)
    if not overwrite:
        order: matrices.Order = "F" if x_gpu.flags.forc and not x_gpu.flags.c_contiguous else "C"
        return _kernels.combine("*", x_gpu, y_gpu, matrices.empty(x_gpu.shape, dtype, order))
    if not np.can_cast(dtype, y_gpu.dtype, "same_kind"):
        raise ValueError(f"a product of {dtype} cannot overwrite an array of {y_gpu.dtype}")
    return _kernels.combine("*", x_gpu, y_gpu, writable(y_gpu))


def scale(
    alpha: complex, x_gpu: GPUArray, alpha_real: bool = False, handle: int | None = None
) -> None:
    """Multiplies in place."""
    blas(precision(x_gpu) + "scal", handle)(x_gpu.size, alpha, writable(x_gpu), 1)


def norm(x_gpu: GPUArray, handle: int | None = None) -> Any:
    """The Euclidean norm of all the elements, as a host scalar."""
    name = {"S": "Snrm2", "D": "Dnrm2", "C": "Scnrm2", "Z": "Dznrm2"}[precision(x_gpu)]
    return blas(name, handle)(x_gpu.size, contiguous(x_gpu), 1)


def diag(v_gpu: GPUArray) -> GPUArray:
    """A matrix's diagonal, or the matrix with a vector as its diagonal."""
    copy, v = blas(precision(v_gpu) + "copy"), contiguous(v_gpu)
    if len(v.shape) == 1:
        result = gpuarray.zeros((v.size, v.size), v.dtype)
        copy(v.size, v, 1, result, v.size + 1)
    else:
        result = matrices.empty((min(matrix_shape(v)),), v.dtype)
        copy(result.size, v, matrices.stored_shape(v, order_of(v))[0] + 1, result, 1)
    return result


def eye(N: int, dtype: DTypeLike = np.float32) -> GPUArray:
    if N < 1:
        raise ValueError(f"N must be 1 or more, not {N}")
    return diag(gpuarray.to_gpu(np.ones(N, dtype)))


def trace(x_gpu: GPUArray, handle: int | None = None) -> Any:
    matrix_shape(x_gpu)
    return diag(x_gpu).get().sum()


def tril(a_gpu: GPUArray, overwrite: bool = False, handle: int | None = None) -> GPUArray:
    result = writable(a_gpu) if overwrite else a_gpu.copy()
    _kernels.keep_band(result, -a_gpu.size, 0)
    return result


def triu(
    a_gpu: GPUArray, k: int = 0, overwrite: bool = False, handle: int | None = None
) -> GPUArray:
    result = writable(a_gpu) if overwrite else a_gpu.copy()
    _kernels.keep_band(result, k, a_gpu.size)
    return result
