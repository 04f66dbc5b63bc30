"""The reductions that gpuarray offers. Each gives an array with no axes, on the device."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .array import GPUArray
from .storage import Allocator
from .totals import total


def sum(
    a: Any, dtype: DTypeLike = None, stream: Any = None, allocator: Allocator | None = None
) -> GPUArray:
    """The sum of all the elements, in the array's own dtype unless another is given."""
    return total(GPUArray, "sum", [a], None, dtype, stream, allocator)


def dot(
    a: Any, b: Any, dtype: DTypeLike = None, stream: Any = None, allocator: Allocator | None = None
) -> GPUArray:
    """The sum of the elements' products, whatever the shapes, with nothing conjugated."""
    return total(GPUArray, "sum", [a, b], None, dtype, stream, allocator)


def min(a: Any, stream: Any = None, allocator: Allocator | None = None) -> GPUArray:
    return total(GPUArray, "min", [a], None, None, stream, allocator)


def max(a: Any, stream: Any = None, allocator: Allocator | None = None) -> GPUArray:
    return total(GPUArray, "max", [a], None, None, stream, allocator)


def any(a: Any, stream: Any = None, allocator: Allocator | None = None) -> GPUArray:
    return total(GPUArray, "any", [a], None, np.bool_, stream, allocator)


def all(a: Any, stream: Any = None, allocator: Allocator | None = None) -> GPUArray:
    return total(GPUArray, "all", [a], None, np.bool_, stream, allocator)


def subset_sum(
    subset: Any,
    a: Any,
    dtype: DTypeLike = None,
    stream: Any = None,
    allocator: Allocator | None = None,
) -> GPUArray:
    return total(GPUArray, "sum", [a], subset, dtype, stream, allocator)


def subset_dot(
    subset: Any,
    a: Any,
    b: Any,
    dtype: DTypeLike = None,
    stream: Any = None,
    allocator: Allocator | None = None,
) -> GPUArray:
    return total(GPUArray, "sum", [a, b], subset, dtype, stream, allocator)


def subset_min(
    subset: Any, a: Any, stream: Any = None, allocator: Allocator | None = None
) -> GPUArray:
    return total(GPUArray, "min", [a], subset, None, stream, allocator)


def subset_max(
    subset: Any, a: Any, stream: Any = None, allocator: Allocator | None = None
) -> GPUArray:
    return total(GPUArray, "max", [a], subset, None, stream, allocator)
