"""Arrays in the device's memory, with much of NumPy's interface."""

from typing import Any

from ._arrays.array import GPUArray, asarray, to_gpu, to_gpu_async
from ._arrays.creation import (
    arange,
    concatenate,
    empty_like,
    ones,
    ones_like,
    stack,
    zeros,
    zeros_like,
)
from ._arrays.reductions import (
    all,
    any,
    dot,
    max,
    min,
    subset_dot,
    subset_max,
    subset_min,
    subset_sum,
    sum,
)
from ._arrays.selection import (
    if_positive,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    multi_put,
    multi_take,
    multi_take_put,
    take,
    where,
)
from ._arrays.storage import splay
from ._arrays.vectors import vec

__all__ = [
    "GPUArray",
    "all",
    "any",
    "arange",
    "asarray",
    "concatenate",
    "dot",
    "empty",
    "empty_like",
    "if_positive",
    "logical_and",
    "logical_not",
    "logical_or",
    "max",
    "maximum",
    "min",
    "minimum",
    "multi_put",
    "multi_take",
    "multi_take_put",
    "ones",
    "ones_like",
    "reshape",
    "splay",
    "stack",
    "subset_dot",
    "subset_max",
    "subset_min",
    "subset_sum",
    "sum",
    "take",
    "to_gpu",
    "to_gpu_async",
    "transpose",
    "vec",
    "where",
    "zeros",
    "zeros_like",
]

empty = GPUArray


def transpose(a: GPUArray, axes: Any = None) -> GPUArray:
    return a.transpose(axes)


def reshape(a: GPUArray, *shape: Any, order: str = "C") -> GPUArray:
    return a.reshape(*shape, order=order)
