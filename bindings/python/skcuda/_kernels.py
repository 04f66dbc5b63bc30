"""The few operations that cuBLAS lacks, as kernels for both devices."""

import numpy as np

from pycuda.driver import Stream
from pycuda.elementwise import ElementwiseKernel
from pycuda.gpuarray import GPUArray
from pycuda.tools import context_dependent_memoize, dtype_to_ctype

from ._matrices import contiguous, empty, matrix_shape, order_of, steps
from ._routines import real_dtype


@context_dependent_memoize
def _kernel(parameters: str, body: str) -> ElementwiseKernel:
    return ElementwiseKernel(parameters, body)


def _type(array: GPUArray) -> str:
    return dtype_to_ctype(array.dtype)


def divide_in_place(x: GPUArray, divisor: float, stream: Stream | None) -> None:
    real = real_dtype(x.dtype)
    divide = _kernel(f"{_type(x)}* x, {dtype_to_ctype(real)} divisor", "x[i] /= divisor")
    divide(x, real.type(divisor), stream=stream)


def conjugate(out: GPUArray, x: GPUArray) -> None:
    _kernel(f"{_type(x)}* out, {_type(x)}* x", "out[i] = conj(x[i])")(out, x)


def keep_band(a: GPUArray, lowest: int, highest: int) -> None:
    """Zeroes a contiguous matrix outside the diagonals `lowest` to `highest`."""
    rows, columns = matrix_shape(a)
    if order_of(a) == "F":
        columns, lowest, highest = rows, -highest, -lowest
    _kernel(
        f"{_type(a)}* a, long width, long lowest, long highest",
        "long diagonal = (long)i % width - (long)i / width;"
        "if (diagonal < lowest || diagonal > highest) a[i] = 0",
    )(a, *map(np.int64, (columns, lowest, highest)))


def combine(
    operator: str, x: GPUArray, y: GPUArray, out: GPUArray, stream: Stream | None = None
) -> GPUArray:
    """out = x OPERATOR y, with x and y broadcast. They are one shape, or have at most two axes."""
    kind = _type(out)
    operands = f"{kind}* out, {_type(x)}* x, {_type(y)}* y"
    x, y = contiguous(x), contiguous(y)
    if x.shape == y.shape == out.shape and x.strides == y.strides == out.strides:
        _kernel(operands, f"out[i] = ({kind})x[i] {operator} ({kind})y[i]")(
            out, x, y, stream=stream
        )
        return out
    if len(out.shape) > 2:
        raise ValueError("arrays of three or more axes must have the same shape and order")
    outer_first = 1 if out.flags.c_contiguous else -1

    def broadcast_steps(array: GPUArray) -> list[int]:
        used = [step * (size > 1) for size, step in zip(array.shape, steps(array), strict=True)]
        return [0, 0, *used][-2:][::outer_first]

    width = [1, 1, *out.shape][-2:][::outer_first][1]
    _kernel(
        f"{operands}, long width, long x0, long x1, long y0, long y1",
        "long outer = i / width, inner = i % width;"
        f"out[i] = ({kind})x[outer * x0 + inner * x1] {operator} "
        f"({kind})y[outer * y0 + inner * y1]",
    )(out, x, y, *map(np.int64, (width, *broadcast_steps(x), *broadcast_steps(y))), stream=stream)
    return out


def extremes(a: GPUArray, axis: int, comparison: str) -> tuple[GPUArray, GPUArray]:
    """The values along `axis` that win `comparison`, and their places. A NaN wins, as in NumPy."""
    a = contiguous(a)
    shape = (matrix_shape(a)[1 - axis],)
    values, places = empty(shape, a.dtype), empty(shape, np.uint32)
    _kernel(
        f"{_type(a)}* best, unsigned* place, {_type(a)}* a, long count, long along, long across",
        "best[i] = a[i * across]; place[i] = 0;"
        "for (long at = 1; at < count && best[i] == best[i]; ++at) {"
        f"  {_type(a)} value = a[i * across + at * along];"
        f"  if (value {comparison} best[i] || value != value) {{ best[i] = value; place[i] = at; }}"
        "}",
    )(values, places, a, *map(np.int64, (a.shape[axis], steps(a)[axis], steps(a)[1 - axis])))
    return values, places


def gather(out: GPUArray, source: GPUArray, indices: GPUArray) -> None:
    """An index out of range gives zero."""
    _kernel(
        f"{_type(out)}* out, {_type(source)}* source, {_type(indices)}* at, unsigned long size",
        f"out[i] = (unsigned long)at[i] < size ? source[at[i]] : ({_type(out)})0",
    )(out, contiguous(source), contiguous(indices), np.uint64(source.size))


def scatter(out: GPUArray, source: GPUArray, indices: GPUArray) -> None:
    """An index out of range is skipped."""
    _kernel(
        f"{_type(source)}* source, {_type(out)}* out, {_type(indices)}* at, unsigned long size",
        "if ((unsigned long)at[i] < size) out[at[i]] = source[i]",
    )(contiguous(source), out, contiguous(indices), np.uint64(out.size))
