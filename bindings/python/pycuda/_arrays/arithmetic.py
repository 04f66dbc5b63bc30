"""GPUArray's operators."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from pycuda.driver import Event

from . import host
from .formulas import MAX_THREADS, evaluate, formula
from .layout import DType
from .storage import Storage, as_storage, is_foreign_array

# The kernel and the result's dtype, for contiguous operands that have been seen before.
_shortcuts: dict[object, tuple[host.Kernel, DType]] = {}


def as_operand(value: Any) -> Any:
    """An array on the device or a number; None for anything else."""
    if isinstance(value, Storage | int | float | complex | np.number | np.bool_):
        return value
    if isinstance(value, np.ndarray):
        return value[()] if value.ndim == 0 else as_storage(value, "an operand")
    return as_storage(value) if is_foreign_array(value) else None


def required_operand(value: Any) -> Any:
    operand = as_operand(value)
    return as_storage(value, "an operand") if operand is None else operand


def common_dtype(*operands: Any) -> DType:
    """What NumPy's addition gives, in which Python's numbers adapt to the arrays."""
    dtype = np.result_type(*(getattr(each, "dtype", each) for each in operands))
    if dtype.kind not in "biufc":
        raise TypeError(f"there is no arithmetic on {dtype} values")
    return dtype


def new_result[Array: Storage](like: Array, operands: list[Any], dtype: DType) -> Array:
    """An array of the shape to which the operands broadcast."""
    shapes = {each.shape for each in operands if isinstance(each, Storage)}
    shape = like.shape if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    return like._new_like_me(dtype) if shape == like.shape else like._new(shape, dtype)


def _operator(expression: str) -> Callable[[Any, Any], Any]:
    def operate(self: "Arithmetic", other: Any) -> Any:
        # Small arrays spend their time in Python, so a repeated case goes straight to its kernel.
        kind: object = type(other)
        if kind is int or kind is float or kind is np.float32 or kind is np.float64:
            argument = other
        elif kind is type(self) and other.shape == self.shape and other.flags == self.flags:
            argument, kind = other._memory, other.dtype.str
        else:
            return self._combine(expression, other)
        size = self.size
        if not (self.flags.forc and 0 < size <= MAX_THREADS):
            return self._combine(expression, other)
        key = expression, self.dtype, kind, host.device_key()
        shortcut = _shortcuts.get(key)
        if shortcut is None:
            dtype = common_dtype(self, other)
            if dtype.kind == "c" and argument is other:
                return self._combine(expression, other)
            stored = self.dtype, None if argument is other else other.dtype
            kernel = formula(expression, dtype, stored, (dtype, dtype)).kernel()
            shortcut = _shortcuts[key] = kernel, dtype
        kernel, dtype = shortcut
        result = self._new_like_me(dtype)
        kernel.run(size, None, result._memory, self._memory, argument, size)
        return result

    return operate


def _in_place(expression: str) -> Callable[[Any, Any], Any]:
    def operate(self: "Arithmetic", other: Any) -> Any:
        other = required_operand(other)
        dtype = common_dtype(self, other)
        if dtype.kind == "c" and self.dtype.kind != "c":
            raise TypeError(f"a complex result cannot be stored in an array of {self.dtype}")
        return evaluate(expression, self, [self, other], dtype)

    return operate


def _comparison(sign: str) -> Callable[[Any, Any], Any]:
    def compare(self: "Arithmetic", other: Any) -> Any:
        other = as_operand(other)
        if other is None:
            return NotImplemented
        dtype = common_dtype(self, other)
        # As in PyCUDA, the answers are ones and zeros of the operands' type, ready to multiply by.
        answers = dtype if isinstance(other, Storage) else self.dtype
        if dtype.kind == "c" and sign not in ("==", "!="):
            raise TypeError(f"complex numbers cannot be compared with {sign}")
        limits = np.iinfo(dtype) if type(other) is int and dtype.kind in "iu" else None
        if limits and not limits.min <= other <= limits.max:
            # So that `bytes < 256` needs no byte to hold 256.
            dtype = np.result_type(dtype, np.min_scalar_type(other))
        result = new_result(self, [self, other], answers)
        return evaluate(f"a {sign} b", result, [self, other], dtype)

    return compare


class Arithmetic(Storage):
    # Makes `numpy.float32(2) * array` come here.
    __array_priority__ = 100

    def _combine(self, expression: str, other: Any) -> Any:
        other = as_operand(other)
        if other is None:
            return NotImplemented
        dtype = common_dtype(self, other)
        return evaluate(expression, new_result(self, [self, other], dtype), [self, other], dtype)

    __add__ = __radd__ = _operator("a + b")
    __mul__ = __rmul__ = _operator("a * b")
    __sub__ = _operator("a - b")
    __rsub__ = _operator("b - a")
    __truediv__ = __div__ = _operator("quotient(a, b)")
    __rtruediv__ = __rdiv__ = _operator("quotient(b, a)")
    __pow__ = _operator("power(a, b)")
    __rpow__ = _operator("power(b, a)")

    __iadd__ = _in_place("a + b")
    __isub__ = _in_place("a - b")
    __imul__ = _in_place("a * b")
    __itruediv__ = __idiv__ = _in_place("quotient(a, b)")
    __ipow__ = _in_place("power(a, b)")

    __eq__ = _comparison("==")
    __ne__ = _comparison("!=")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")

    def _map(self, expression: str, dtype: DType) -> Self:
        return evaluate(expression, self._new_like_me(dtype), [self], common_dtype(self))

    @property
    def _real_dtype(self) -> DType:
        return np.empty(0, self.dtype).real.dtype

    def __pos__(self) -> Self:
        return self

    def __neg__(self) -> Self:
        return self._map("-a", self.dtype)

    def __abs__(self) -> Self:
        return self._map("magnitude(a)", self._real_dtype)

    @property
    def real(self) -> Self:
        """A copy of the real parts, or this array if it is not complex."""
        return self._map("a", self._real_dtype) if self.dtype.kind == "c" else self

    @property
    def imag(self) -> Self:
        """A copy of the imaginary parts."""
        return self._map("a.imag()" if self.dtype.kind == "c" else "0", self._real_dtype)

    def conj(self, out: Self | None = None) -> Self:
        if self.dtype.kind != "c":
            return self if out is None else evaluate("a", out, [self], self.dtype)
        result = self._new_like_me(self.dtype) if out is None else out
        return evaluate("conj(a)", result, [self], self.dtype)

    conjugate = conj

    def mul_add(
        self,
        selffac: Any,
        other: Any,
        otherfac: Any,
        add_timer: Callable[[int, Callable[[], float]], object] | None = None,
        stream: Any = None,
        out: Self | None = None,
    ) -> Self:
        """`selffac * self + otherfac * other`, in one pass.

        `add_timer` is given the count of operations and a function that returns the seconds taken.
        """
        operands = [required_operand(each) for each in (selffac, self, otherfac, other)]
        if out is None:
            arrays = common_dtype(self, operands[3])
            complex_factor = common_dtype(*operands).kind == "c"
            out = new_result(
                self, operands, np.result_type(arrays, 1j) if complex_factor else arrays
            )
        dtype = common_dtype(*operands)
        start = Event().record(stream) if add_timer else None
        evaluate("a * b + c * d", out, operands, dtype, stream)
        if add_timer and start:
            end = Event().record(stream)
            add_timer(3 * self.size, lambda: end.synchronize().time_since(start) / 1000)
        return out
