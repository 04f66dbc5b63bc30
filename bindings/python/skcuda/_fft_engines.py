"""A plan's work, done by cuFFT or by NumPy."""

import ctypes
import math
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import _kernhost
from kernhost._nvidia_libraries import CUFFT
from pycuda.driver import Event

from . import _device, _numpy_blas, cufft
from ._routines import address


@dataclass(frozen=True)
class Layout:
    """Where one side of a batch of transforms lies. Distances are in elements."""

    dtype: np.dtype[Any]
    # The batch comes first.
    shape: tuple[int, ...]
    embed: tuple[int, ...]
    stride: int
    distance: int
    packed: bool

    @classmethod
    def of(
        cls,
        dtype: np.dtype[Any],
        batch: int,
        shape: tuple[int, ...],
        embed: Sequence[int] | None,
        stride: int,
        distance: int,
    ) -> Self:
        if embed is None:
            return cls(dtype, (batch, *shape), shape, 1, math.prod(shape), True)
        sizes = tuple(map(int, embed))
        if len(sizes) != len(shape) or np.less(sizes[1:], shape[1:]).any():
            raise ValueError(f"an embedding of {sizes} cannot hold the shape {shape}")
        if stride < 1 or distance < (batch > 1):
            raise ValueError("an embedding needs a positive stride, and a distance for a batch")
        # The first size sets no step, so programs put anything there.
        sizes = (max(sizes[0], shape[0]), *sizes[1:])
        return cls(dtype, (batch, *shape), sizes, int(stride), int(distance) or 1, False)

    @property
    def steps(self) -> tuple[int, ...]:
        inner = (math.prod(self.embed[axis + 1 :]) for axis in range(len(self.embed)))
        return (self.distance, *(self.stride * count for count in inner))

    @property
    def extent(self) -> int:
        return _numpy_blas.extent(self.shape, self.steps)


class NumpyEngine:
    handle = 0
    worksize = 0

    def __init__(self, shape: tuple[int, ...], source: Layout, target: Layout) -> None:
        self._shape, self._source, self._target = shape, source, target

    def set_work_area(self, area: object) -> None:
        """NumPy needs none."""

    def run(self, source: int, target: int, direction: int, stream: object) -> None:
        _device.enter()
        x, y = (
            _numpy_blas.view(layout.dtype, at, layout.shape, layout.steps)
            for layout, at in [(self._source, source), (self._target, target)]
        )
        axes = range(1, x.ndim)
        if direction == cufft.CUFFT_FORWARD:
            forward = np.fft.rfftn if x.dtype.kind == "f" else np.fft.fftn
            y[...] = forward(x, self._shape, axes)
        else:
            inverse = np.fft.irfftn if y.dtype.kind == "f" else np.fft.ifftn
            y[...] = inverse(x, self._shape, axes, norm="forward")


def _call(name: str, *arguments: object) -> None:
    cufft.cufftCheckStatus(getattr(_device.library(CUFFT), name)(*arguments), name)


def _integers(values: tuple[int, ...]) -> ctypes.Array[ctypes.c_int]:
    return (ctypes.c_int * len(values))(*values)


class CufftEngine:
    def __init__(
        self, shape: tuple[int, ...], source: Layout, target: Layout, kind: int, allocate: bool
    ) -> None:
        _device.enter()
        handle, worksize = ctypes.c_int(), ctypes.c_size_t()
        _call("cufftCreate", ctypes.byref(handle))
        self.handle = handle.value
        # Not at exit, when the driver frees it anyway.
        release = weakref.finalize(self, _device.library(CUFFT).cufftDestroy, self.handle)
        release.atexit = False  # type: ignore[misc]
        _call("cufftSetAutoAllocation", self.handle, int(allocate))
        packed = source.packed and target.packed
        layouts = [
            value
            for side in (source, target)
            for value in (None if packed else _integers(side.embed), side.stride, side.distance)
        ]
        sizes, batch = _integers(shape), source.shape[0]
        plan = (self.handle, len(shape), sizes, *layouts, kind, batch, ctypes.byref(worksize))
        _call("cufftMakePlanMany", *plan)
        self.worksize = worksize.value

        letters = {"float32": "R", "float64": "D", "complex64": "C", "complex128": "Z"}
        self._execute = f"cufftExec{letters[source.dtype.name]}2{letters[target.dtype.name]}"
        self._takes_direction = source.dtype == target.dtype
        self._lacks_work_area = not allocate and self.worksize > 0
        self._lock = threading.Lock()
        self._stream: int | None = None
        self._finished = Event().record()

    def set_work_area(self, area: object) -> None:
        _device.enter()
        _call("cufftSetWorkArea", self.handle, ctypes.c_void_p(address(area)))
        self._work_area, self._lacks_work_area = area, False

    def run(self, source: int, target: int, direction: int, stream: object) -> None:
        if self._lacks_work_area:
            raise ValueError("a plan with auto_allocate=False needs set_work_area() first")
        with self._lock:
            default_stream = _device.enter()
            handle = _device.stream_handle(stream) or default_stream
            if handle != self._stream:
                # The two streams would share the work area.
                _kernhost.driver_wait_for_event(handle or None, self._finished)
                _call("cufftSetStream", self.handle, ctypes.c_void_p(handle))
                self._stream = handle
            arrays = [ctypes.c_void_p(source), ctypes.c_void_p(target)]
            _call(self._execute, self.handle, *arrays, *[direction] * self._takes_direction)
            self._finished.record(handle or None)
