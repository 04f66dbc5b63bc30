"""Arithmetic on shapes and strides. Strides are in bytes."""

import math
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]
DType = np.dtype[Any]


class Flags(NamedTuple):
    """Whether an array is contiguous in C order, in Fortran order, or in either."""

    c_contiguous: bool
    f_contiguous: bool
    forc: bool


def as_shape(sizes: Any) -> Shape:
    """`sizes` is one integer, or any sequence or array of them."""
    several = np.iterable(sizes)
    return tuple(map(operator.index, sizes if several else [sizes]))


def _packed(shape: Shape, itemsize: int, innermost_first: Iterable[int]) -> Shape:
    strides = [0] * len(shape)
    for axis in innermost_first:
        strides[axis] = itemsize
        itemsize *= max(shape[axis], 1)
    return tuple(strides)


def ordered_strides(shape: Shape, itemsize: int, order: str = "C") -> Shape:
    if order not in ("C", "F"):
        raise ValueError(f"order is 'C' or 'F', not {order!r}")
    axes = range(len(shape))
    return _packed(shape, itemsize, axes if order == "F" else reversed(axes))


def compact_strides(shape: Shape, strides: Shape, itemsize: int) -> Shape:
    """Strides with no gaps, for axes that lie in memory in the same order as before."""
    flags = flags_of(shape, strides, itemsize)
    if flags.forc or 0 in strides:
        fortran = flags.f_contiguous and not flags.c_contiguous
        return ordered_strides(shape, itemsize, "F" if fortran else "C")
    axes = sorted(range(len(shape)), key=lambda axis: (abs(strides[axis]), -axis))
    return _packed(shape, itemsize, axes)


def same_places(shape: Shape, one: Shape, other: Shape) -> bool:
    """Whether two sets of strides put every element at the same offset."""
    if one == other or 0 in shape:
        return True
    return all(size == 1 or a == b for size, a, b in zip(shape, one, other, strict=True))


def flags_of(shape: Shape, strides: Shape, itemsize: int) -> Flags:
    c = same_places(shape, strides, ordered_strides(shape, itemsize, "C"))
    f = same_places(shape, strides, ordered_strides(shape, itemsize, "F"))
    return Flags(c, f, c or f)


def extent(shape: Shape, strides: Shape, itemsize: int) -> tuple[int, int]:
    """The bytes that the elements span, as offsets from the first element."""
    if 0 in shape:
        return 0, 0
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches) + itemsize


def broadcast_strides(shape: Shape, strides: Shape, target: Shape) -> Shape:
    """The strides that repeat an array until it has the shape `target`."""
    if np.broadcast_shapes(shape, target) != target:
        raise ValueError(f"values of shape {shape} do not fit an array of shape {target}")
    kept = (0 if size == 1 else stride for size, stride in zip(shape, strides, strict=True))
    return (0,) * (len(target) - len(shape)) + tuple(kept)


def resolved_shape(wanted: Shape, size: int) -> Shape:
    """`wanted`, with its -1 worked out."""
    if wanted.count(-1) > 1:
        raise ValueError("only one size of a shape may be -1")
    known = math.prod(each for each in wanted if each != -1)
    shape = tuple(size // known if each == -1 and known else each for each in wanted)
    if math.prod(shape) != size or any(each < 0 for each in shape):
        raise ValueError(f"an array of {size} elements cannot take the shape {wanted}")
    return shape
