"""The C library's functions, for each element of an array."""

from typing import Any, Protocol

import numpy as np

from ._arrays.arithmetic import common_dtype, new_result, required_operand
from ._arrays.array import GPUArray, asarray
from ._arrays.formulas import evaluate
from ._arrays.layout import DType
from ._arrays.storage import Storage


class _Unary(Protocol):
    def __call__(
        self, array: Any, stream_or_out: Any = None, *, out: Any = None, stream: Any = None
    ) -> GPUArray: ...


def _fractional(dtype: DType, name: str, takes_complex: bool = False) -> DType:
    """The type to compute in. The result keeps the array's dtype, even an integer one."""
    if dtype.kind == "c" and not takes_complex:
        raise TypeError(f"{name} does not take complex numbers")
    return dtype if dtype.kind in "fc" else np.dtype(np.float64)


def _unary(name: str, takes_complex: bool = True) -> _Unary:
    def function(
        array: Any, stream_or_out: Any = None, *, out: Any = None, stream: Any = None
    ) -> GPUArray:
        if isinstance(stream_or_out, Storage):
            out = stream_or_out
        elif stream_or_out is not None:
            stream = stream_or_out
        values = asarray(array)
        dtype = _fractional(common_dtype(values), name, takes_complex)
        result = values._new_like_me(values.dtype) if out is None else asarray(out)
        return evaluate(f"{name}(a)", result, [values], dtype, stream)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"C's `{name}` of each element, in `out` or in a new array."
    return function


fabs = _unary("fabs", takes_complex=False)
ceil = _unary("ceil", takes_complex=False)
floor = _unary("floor", takes_complex=False)
exp = _unary("exp")
log = _unary("log")
log10 = _unary("log10")
sqrt = _unary("sqrt")
sin = _unary("sin")
cos = _unary("cos")
tan = _unary("tan")
asin = _unary("asin")
acos = _unary("acos")
atan = _unary("atan")
sinh = _unary("sinh")
cosh = _unary("cosh")
tanh = _unary("tanh")


def _apply(name: str, expression: str, first: Any, *others: Any, stream: Any) -> GPUArray:
    array = asarray(first)
    operands = [array, *map(required_operand, others)]
    dtype = _fractional(common_dtype(*operands), name)
    return evaluate(expression, new_result(array, operands, array.dtype), operands, dtype, stream)


def fmod(arg: Any, mod: Any, stream: Any = None) -> GPUArray:
    """The remainder of `arg / mod`, with the sign of `arg`."""
    return _apply("fmod", "fmod(a, b)", arg, mod, stream=stream)


def ldexp(significand: Any, exponent: Any, stream: Any = None) -> GPUArray:
    """`significand * 2 ** int(exponent)`."""
    return _apply("ldexp", "ldexp(a, int(b))", significand, exponent, stream=stream)


def frexp(arg: Any, stream: Any = None) -> tuple[GPUArray, GPUArray]:
    """The significands and the exponents, both in the dtype of `arg`."""
    significand = "[&] { int exponent; return frexp(a, &exponent); }()"
    exponent = "[&] { int exponent; frexp(a, &exponent); return exponent; }()"
    return (
        _apply("frexp", significand, arg, stream=stream),
        _apply("frexp", exponent, arg, stream=stream),
    )


def modf(arg: Any, stream: Any = None) -> tuple[GPUArray, GPUArray]:
    """The fractional parts and the whole parts."""
    return (
        _apply("modf", "[&] { T whole; return modf(a, &whole); }()", arg, stream=stream),
        _apply("modf", "trunc(a)", arg, stream=stream),
    )
