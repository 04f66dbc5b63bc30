"""The reductions of `misc`. With an `axis`, the array is a matrix."""

from typing import Any

import numpy as np

from pycuda import gpuarray
from pycuda.driver import Stream
from pycuda.gpuarray import GPUArray
from pycuda.scan import InclusiveScanKernel
from pycuda.tools import context_dependent_memoize

from . import _kernels
from . import _matrices as matrices
from ._matrices import contiguous


def _matrix_axis(x: GPUArray, axis: int | None) -> int | None:
    """None for all the elements."""
    if axis is not None and not -len(x.shape) <= axis < len(x.shape):
        raise ValueError(f"an array of shape {x.shape} has no axis {axis}")
    return None if axis is None or len(x.shape) == 1 else axis % len(matrices.matrix_shape(x))


def _shaped(result: GPUArray, x: GPUArray, axis: int | None, keepdims: bool) -> GPUArray:
    if not keepdims:
        return result
    return result.reshape(
        tuple(1 if axis in (None, at) else size for at, size in enumerate(x.shape))
    )


def _total(
    x: GPUArray, axis: int | None, out: GPUArray | None, keepdims: bool, ddof: int | None
) -> GPUArray:
    """The sum, divided by the count less `ddof` unless that is None."""
    x, axis = contiguous(x), _matrix_axis(x, axis)
    if axis is None:
        total = gpuarray.sum(x)
        if ddof is not None:
            total = (total if x.dtype.kind in "fc" else total.astype(np.float64)) / (x.size - ddof)
        if out is not None:
            out.set(total.reshape(out.shape))
        return _shaped(total, x, axis, keepdims)
    count, kept = x.shape[axis], x.shape[1 - axis]
    result = matrices.empty((kept,), x.dtype) if out is None else matrices.writable(out)
    if result.size < kept:
        raise ValueError(f"out needs {kept} elements, and has {result.size}")
    order = matrices.order_of(x)
    m, n = matrices.stored_shape(x, order)
    trans = "t" if (axis == 0) == (order == "F") else "n"
    weight = 1 if ddof is None else 1 / (count - ddof)
    ones = gpuarray.to_gpu(np.ones(count, x.dtype))
    gemv = matrices.blas(matrices.precision(x, result) + "gemv")
    gemv(trans, m, n, weight, x, m, ones, 1, 0, result, 1)
    return _shaped(result, x, axis, keepdims and out is None)


def sum(
    x_gpu: GPUArray, axis: int | None = None, out: GPUArray | None = None, keepdims: bool = False
) -> GPUArray:
    return _total(x_gpu, axis, out, keepdims, None)


def mean(
    x_gpu: GPUArray, axis: int | None = None, out: GPUArray | None = None, keepdims: bool = False
) -> GPUArray:
    return _total(x_gpu, axis, out, keepdims, 0)


def var(
    x_gpu: GPUArray,
    ddof: int = 0,
    axis: int | None = None,
    stream: Stream | None = None,
    keepdims: bool = False,
) -> GPUArray:
    if stream is not None:
        stream.synchronize()
    x = contiguous(x_gpu)
    if _matrix_axis(x, axis) is None:
        deviations = x - mean(x).get()[()]
    else:
        deviations = _kernels.combine("-", x, mean(x, axis, keepdims=True), gpuarray.empty_like(x))
    sizes = abs(deviations) if matrices.is_complex(x) else deviations
    return _total(_kernels.combine("*", sizes, sizes, sizes), axis, None, keepdims, ddof)


def std(
    x_gpu: GPUArray,
    ddof: int = 0,
    axis: int | None = None,
    stream: Stream | None = None,
    keepdims: bool = False,
) -> GPUArray:
    deviation: GPUArray = var(x_gpu, ddof, axis, stream, keepdims) ** 0.5
    return deviation


def _extreme(a: GPUArray, axis: int | None, keepdims: bool, largest: bool, place: bool) -> GPUArray:
    if matrices.is_complex(a) or a.size == 0:
        raise ValueError("a complex or empty array has no largest or smallest element")
    axis, comparison = _matrix_axis(a, axis), ">" if largest else "<"
    if axis is not None:
        result = _kernels.extremes(a, axis, comparison)[place]
    elif not place:
        result = (gpuarray.max if largest else gpuarray.min)(contiguous(a))
    elif len(a.shape) == 1:
        result = _kernels.extremes(contiguous(a).reshape(1, a.size), 1, comparison)[1].reshape(())
    else:
        raise ValueError("argmax and argmin need an axis")
    return _shaped(result, a, axis, keepdims)


def max(a_gpu: GPUArray, axis: int | None = None, keepdims: bool = False) -> GPUArray:
    return _extreme(a_gpu, axis, keepdims, largest=True, place=False)


def min(a_gpu: GPUArray, axis: int | None = None, keepdims: bool = False) -> GPUArray:
    return _extreme(a_gpu, axis, keepdims, largest=False, place=False)


def argmax(a_gpu: GPUArray, axis: int, keepdims: bool = False) -> GPUArray:
    return _extreme(a_gpu, axis, keepdims, largest=True, place=True)


def argmin(a_gpu: GPUArray, axis: int, keepdims: bool = False) -> GPUArray:
    return _extreme(a_gpu, axis, keepdims, largest=False, place=True)


def maxabs(x_gpu: GPUArray) -> GPUArray:
    return gpuarray.max(abs(contiguous(x_gpu)))


@context_dependent_memoize
def _running_sum(dtype: np.dtype[Any]) -> InclusiveScanKernel:
    return InclusiveScanKernel(dtype, "a+b", preamble="#include <pycuda-complex.hpp>")


def cumsum(x_gpu: GPUArray) -> GPUArray:
    """Of a vector, in place."""
    return _running_sum(x_gpu.dtype)(x_gpu)


def diff(x_gpu: GPUArray) -> GPUArray:
    """Of a vector."""
    x = contiguous(x_gpu)
    differences: GPUArray = x[1:] - x[:-1]
    return differences
