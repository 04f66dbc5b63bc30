"""Making arrays on the current device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import _kernhost
from _kernhost import Array

from ._lazy_numpy import np

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

ShapeLike = int | Sequence[int]


class Device(NamedTuple):
    """Where arrays live and kernels run.

    `architecture` is as in sm_87. `processors` counts a GPU's multiprocessors, or the cores.
    """

    kind: Literal["cuda", "cpu"]
    ordinal: int
    name: str
    architecture: int
    processors: int


def device() -> Device:
    """The device in use, which `--device` chooses."""
    return Device(*_kernhost.device_info())


def empty(shape: ShapeLike, dtype: DTypeLike = "float32") -> Array:
    """A new array whose values are not set."""
    return _kernhost.empty(shape, dtype)


def zeros(shape: ShapeLike, dtype: DTypeLike = "float32") -> Array:
    """A new array of zeros."""
    return _kernhost.zeros(shape, dtype)


def full(shape: ShapeLike, value: float, dtype: DTypeLike = "float32") -> Array:
    """A new array with `value` in every element."""
    array = _kernhost.empty(shape, dtype)
    array[...] = value
    return array


def to_device(values: object, dtype: DTypeLike = None) -> Array:
    """A contiguous copy of a NumPy array, or of anything that `numpy.asarray` takes."""
    return _kernhost.upload(values, dtype)


def asarray(array: object) -> Array:
    """A view, with no copy, of an array that has DLPack or `__cuda_array_interface__`."""
    return _kernhost.asarray(array)


def as_values(values: object) -> Array | np.ndarray[tuple[int, ...], np.dtype[np.generic]]:
    """`values` as something with a shape and a dtype, left on the device if it is there."""
    on_device = hasattr(values, "__dlpack__") or hasattr(values, "__cuda_array_interface__")
    if on_device and not isinstance(values, np.ndarray):
        try:
            return _kernhost.asarray(values)
        except TypeError:
            pass  # Another library's array in host memory.
    return np.asarray(values)
