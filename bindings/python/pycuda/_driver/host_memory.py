"""NumPy arrays in pinned, aligned, registered and managed memory."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from _kernhost import DriverHostMemory

from .._errors import LogicError

Shape = int | Sequence[int]
Order = Literal["C", "F"]


class _HostAllocation(DriverHostMemory):
    """An array's `base`. Kernels reach the memory at `get_device_pointer()`."""

    _flags = 0
    _freed = False

    def get_flags(self) -> int:
        return self._flags

    def free(self) -> None:
        """The memory itself goes with the last array that uses it, so none is left dangling."""
        if self._freed:
            raise LogicError("cuMemFreeHost failed: the allocation has already been freed")
        self._freed = True


class PagelockedHostAllocation(_HostAllocation):
    pass


class ManagedAllocation(_HostAllocation):
    def attach(self, mem_flags: int, stream: object = None) -> None:
        """Does nothing: managed memory stays attached to every stream."""


class RegisteredHostMemory(_HostAllocation):
    base: NDArray[Any]

    def unregister(self) -> None:
        self.free()
        self._unpin()


def order_of(array: NDArray[Any]) -> Order:
    return "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"


def array_in(
    allocate: Callable[[int], Any], shape: Shape, dtype: DTypeLike, order: Order
) -> NDArray[Any]:
    """An array in the buffer that `allocate` returns for its size in bytes."""
    sizes = tuple(int(size) for size in np.atleast_1d(shape))
    dtype = np.dtype(dtype)
    if dtype.hasobject:
        raise TypeError("memory that a device uses cannot hold Python objects")
    if any(size < 0 for size in sizes):
        raise ValueError(f"a shape cannot be {sizes}")
    return np.ndarray(sizes, dtype, allocate(math.prod(sizes) * dtype.itemsize), order=order)


def _allocator(kind: type[_HostAllocation], flags: int) -> Callable[[int], _HostAllocation]:
    def allocate(size: int) -> _HostAllocation:
        memory = kind(size, kind is ManagedAllocation)
        memory._flags = flags
        return memory

    return allocate


def _zeroed(array: NDArray[Any]) -> NDArray[Any]:
    array[...] = np.zeros((), array.dtype)
    return array


def pagelocked_empty(
    shape: Shape, dtype: DTypeLike, order: Order = "C", mem_flags: int = 0
) -> NDArray[Any]:
    """The memory is portable and mapped, whatever the flags."""
    return array_in(_allocator(PagelockedHostAllocation, mem_flags), shape, dtype, order)


def pagelocked_zeros(
    shape: Shape, dtype: DTypeLike, order: Order = "C", mem_flags: int = 0
) -> NDArray[Any]:
    return _zeroed(pagelocked_empty(shape, dtype, order, mem_flags))


def pagelocked_empty_like(array: NDArray[Any], mem_flags: int = 0) -> NDArray[Any]:
    return pagelocked_empty(array.shape, array.dtype, order_of(array), mem_flags)


def pagelocked_zeros_like(array: NDArray[Any], mem_flags: int = 0) -> NDArray[Any]:
    return _zeroed(pagelocked_empty_like(array, mem_flags))


def managed_empty(
    shape: Shape, dtype: DTypeLike, order: Order = "C", mem_flags: int = 0
) -> NDArray[Any]:
    """Kernels take the array itself. Synchronise before reading what they wrote."""
    return array_in(_allocator(ManagedAllocation, mem_flags), shape, dtype, order)


def managed_zeros(
    shape: Shape, dtype: DTypeLike, order: Order = "C", mem_flags: int = 0
) -> NDArray[Any]:
    return _zeroed(managed_empty(shape, dtype, order, mem_flags))


def managed_empty_like(array: NDArray[Any], mem_flags: int = 0) -> NDArray[Any]:
    return managed_empty(array.shape, array.dtype, order_of(array), mem_flags)


def managed_zeros_like(array: NDArray[Any], mem_flags: int = 0) -> NDArray[Any]:
    return _zeroed(managed_empty_like(array, mem_flags))


def aligned_empty(
    shape: Shape, dtype: DTypeLike, order: Order = "C", alignment: int = 4096
) -> NDArray[Any]:
    """Ordinary memory, aligned as `register_host_memory` likes it."""
    if alignment < 1 or alignment & (alignment - 1):
        raise ValueError(f"the alignment must be a power of two, not {alignment}")

    def allocate(size: int) -> NDArray[np.uint8]:
        room = np.empty(size + alignment, np.uint8)
        return room[-room.ctypes.data % alignment :]

    return array_in(allocate, shape, dtype, order)


def aligned_zeros(
    shape: Shape, dtype: DTypeLike, order: Order = "C", alignment: int = 4096
) -> NDArray[Any]:
    return _zeroed(aligned_empty(shape, dtype, order, alignment))


def aligned_empty_like(array: NDArray[Any], alignment: int = 4096) -> NDArray[Any]:
    return aligned_empty(array.shape, array.dtype, order_of(array), alignment)


def aligned_zeros_like(array: NDArray[Any], alignment: int = 4096) -> NDArray[Any]:
    return _zeroed(aligned_empty_like(array, alignment))


def register_host_memory(ary: NDArray[Any], flags: int = 0) -> NDArray[Any]:
    """A view of `ary`, whose memory is pinned until the view goes or its `base` is unregistered."""
    if not ary.flags.forc:
        raise ValueError("only a contiguous array can be registered")
    memory = RegisteredHostMemory(ary.ctypes.data, ary.nbytes, ary)
    memory.base = ary
    memory._flags = flags
    view = array_in(lambda _: memory, ary.shape, ary.dtype, order_of(ary))
    view.flags.writeable = ary.flags.writeable
    return view
