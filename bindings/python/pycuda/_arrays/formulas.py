"""Computes each element of an array from a C expression in `a`, `b`, `c`, `d` and the index `i`."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import host, layout
from .layout import DType
from .program import Program, Walk, builtin
from .storage import Storage

# One element a thread is fastest on both devices; the loop is for arrays larger than a grid.
MAX_THREADS = 1 << 30

_INTEGER_HELPERS = """
// Dividing by 0, or the lowest number by -1, would trap on a CPU.
__device__ T quotient(T a, T b) { return b == 0 ? 0 : T(-1) < 0 && b == T(-1) ? 0ull - a : a / b; }
__device__ T magnitude(T a) { return a < 0 ? 0ull - a : a; }
__device__ T smaller(T a, T b) { return b < a ? b : a; }
__device__ T larger(T a, T b) { return b > a ? b : a; }
__device__ T power(T base, T exponent) {
    if (exponent < 0) return magnitude(base) != 1 ? 0 : exponent % 2 != 0 ? base : 1;
    unsigned long long product = 1, factor = base;
    for (unsigned long long bits = exponent; bits != 0; bits /= 2, factor *= factor) {
        if (bits % 2 != 0) product *= factor;
    }
    return product;
}
"""
_FRACTIONAL_HELPERS = """
#define quotient(a, b) ((a) / (b))
#define magnitude abs
#define smaller fmin
#define larger fmax
#define power pow
"""


def working_dtype(dtype: DType) -> DType:
    """Halves are computed as floats, since not every GPU and header has arithmetic for them."""
    return np.dtype(np.float32) if dtype == np.float16 else dtype


def converted(expression: str, given: DType, wanted: DType) -> str:
    """The C for NumPy's `astype`."""
    if given == wanted:
        return expression
    if not (host.holds(given) and host.holds(wanted)):
        raise TypeError(f"{given} values cannot be converted to {wanted} on the device")
    if given.kind == "c" and wanted.kind != "c":
        expression = f"({expression} != 0)" if wanted.kind == "b" else f"{expression}.real()"
    if np.float16 in (given, wanted):
        expression = f"((float){expression})"
    return f"(({builtin('', wanted).ctype}){expression})"


@functools.cache
def formula(
    expression: str, result: DType, stored: tuple[DType | None, ...], types: tuple[DType, ...]
) -> Program:
    """`stored` has each operand's dtype in memory, or None for a number passed by value."""
    types = tuple(map(working_dtype, types))
    parameters = [builtin("result", result, is_written=True)]
    loads = []
    for name, given, wanted in zip("abcd", stored, types, strict=False):
        if given is None:
            parameters.append(builtin(name, wanted, is_array=False))
            continue
        parameters.append(builtin(f"{name}s", given))
        loads.append(f"auto {name} = {converted(f'{name}s[i]', given, wanted)};")
    working = types[-1]
    helpers = _INTEGER_HELPERS if working.kind in "biu" else _FRACTIONAL_HELPERS
    body = f"""
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {{
        {" ".join(loads)}
        T value = {expression};
        result[i] = {converted("value", working, result)};
    }}"""
    preamble = f"typedef {builtin('', working).ctype} T;\n{helpers}"
    return Program("gpuarray_formula", parameters, "size_t n", body, preamble)


def _in_order_of(result: Storage, array: Storage) -> Storage | Walk:
    """`array`, broadcast, and counted in the order that `result` has in memory."""
    fortran = result._order == "F"
    contiguous = array.flags.f_contiguous if fortran else array.flags.c_contiguous
    if contiguous and array.shape == result.shape:
        return array
    strides = layout.broadcast_strides(array.shape, array.strides, result.shape)
    if array.size == 1:
        return Walk(array, (result.size,), (0,))
    step = -1 if fortran else 1
    return Walk(array, result.shape[::step], strides[::step])


def evaluate[Result: Storage](
    expression: str,
    result: Result,
    operands: Sequence[Any],
    types: DType | tuple[DType, ...],
    stream: Any = None,
) -> Result:
    """Operands are arrays, which are broadcast, or numbers.

    They are converted to `types`, and the expression has the last of those, as `T`.
    """
    if not isinstance(types, tuple):
        types = (types,) * len(operands)
    stored = tuple(each.dtype if isinstance(each, Storage) else None for each in operands)
    values: list[Any] = [_in_order_of(result, result)]
    copies = []  # An allocator's memory must not go back before the launch.
    for operand in operands:
        if isinstance(operand, Storage):
            if operand is not result and operand._owner is result._owner:
                # One thread could overwrite what another has yet to read, as in `a -= a[0]`.
                operand = evaluate("a", operand._new_like_me(), [operand], operand.dtype, stream)
                copies.append(operand)
            operand = _in_order_of(result, operand)
        values.append(operand)
    if result.size:
        kernel, arguments = formula(expression, result.dtype, stored, types).bind(values)
        kernel.run(min(result.size, MAX_THREADS), stream, *arguments, result.size)
    return result
