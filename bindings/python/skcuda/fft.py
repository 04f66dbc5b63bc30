"""Fourier transforms of device arrays. They are not normalised unless `scale` is true."""

import operator
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pycuda.driver import Stream
from pycuda.gpuarray import GPUArray

from . import _device, _kernels, cufft
from ._fft_engines import CufftEngine, Layout, NumpyEngine
from ._routines import address

_TYPES = {
    ("float32", "complex64"): cufft.CUFFT_R2C,
    ("complex64", "float32"): cufft.CUFFT_C2R,
    ("complex64", "complex64"): cufft.CUFFT_C2C,
    ("float64", "complex128"): cufft.CUFFT_D2Z,
    ("complex128", "float64"): cufft.CUFFT_Z2D,
    ("complex128", "complex128"): cufft.CUFFT_Z2Z,
}


class Plan:
    """`batch` transforms of one shape, in 1 to 3 dimensions.

    In a real transform the complex side's last axis has `shape[-1] // 2 + 1` elements. The
    parameters from `inembed` to `odist` are those of cuFFT's advanced data layout. With
    `auto_allocate=False`, give `set_work_area` an array of `worksize` bytes. `mode` has no effect.
    """

    def __init__(
        self,
        shape: int | Sequence[int],
        in_dtype: DTypeLike,
        out_dtype: DTypeLike,
        batch: int = 1,
        stream: Stream | None = None,
        mode: int = 1,
        inembed: Sequence[int] | None = None,
        istride: int = 1,
        idist: int = 0,
        onembed: Sequence[int] | None = None,
        ostride: int = 1,
        odist: int = 0,
        auto_allocate: bool = True,
    ) -> None:
        self.shape = tuple(map(operator.index, np.atleast_1d(shape)))
        self.in_dtype, self.out_dtype = np.dtype(in_dtype), np.dtype(out_dtype)
        self.batch = operator.index(batch)
        self._stream = stream
        if not 1 <= len(self.shape) <= 3 or not 0 < min(self.shape) <= max(self.shape) < 2**31:
            raise ValueError(f"a transform has 1 to 3 axes of positive size, not {self.shape}")
        if not 0 < self.batch < 2**31:
            raise ValueError(f"batch must be 1 or more, not {batch}")
        if (self.in_dtype.name, self.out_dtype.name) not in _TYPES:
            raise ValueError(
                f"there is no transform from {self.in_dtype} to {self.out_dtype}; the choices are "
                + ", ".join(" to ".join(pair) for pair in _TYPES)
            )
        self.fft_type = _TYPES[self.in_dtype.name, self.out_dtype.name]

        halved = (*self.shape[:-1], self.shape[-1] // 2 + 1)
        in_shape = halved if self.out_dtype.kind == "f" else self.shape
        out_shape = halved if self.in_dtype.kind == "f" else self.shape
        self._input = Layout.of(self.in_dtype, self.batch, in_shape, inembed, istride, idist)
        self._output = Layout.of(self.out_dtype, self.batch, out_shape, onembed, ostride, odist)
        self._engine = (
            CufftEngine(self.shape, self._input, self._output, self.fft_type, auto_allocate)
            if _device.on_gpu()
            else NumpyEngine(self.shape, self._input, self._output)
        )
        self._made_for = _device.identity()
        self.handle, self.worksize = self._engine.handle, self._engine.worksize

    def set_work_area(self, work_area: GPUArray) -> None:
        if work_area.nbytes < self.worksize:
            raise ValueError(f"the work area needs {self.worksize} bytes, not {work_area.nbytes}")
        self._engine.set_work_area(work_area)

    def _run(self, x_gpu: GPUArray, y_gpu: GPUArray, direction: int, divisor: float | None) -> None:
        if self._made_for != _device.identity():
            raise ValueError("the plan was made for another device")
        _check_array("input", x_gpu, self._input)
        _check_array("output", y_gpu, self._output)
        if address(x_gpu) == address(y_gpu) and self.in_dtype != self.out_dtype:
            raise ValueError("only a complex to complex transform can be done in place")
        self._engine.run(address(x_gpu), address(y_gpu), direction, self._stream)
        if divisor is not None:
            _kernels.divide_in_place(y_gpu, divisor, self._stream)


def _check_array(role: str, array: Any, layout: Layout) -> None:
    if not isinstance(array, GPUArray):
        raise TypeError(f"the {role} must be a GPUArray, not {type(array).__name__}")
    needed = layout.extent * layout.dtype.itemsize
    if layout.packed and not array.flags.forc:
        raise ValueError(f"the {role} is not contiguous; copy() it first")
    spanned = array.dtype.itemsize + sum(
        (size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)
    )
    if spanned < needed or array.size == 0:
        raise ValueError(
            f"the {role} is too small: the plan needs {layout.extent} "
            f"of {layout.dtype}, and it has {array.size} of {array.dtype}"
        )
    if array.dtype != layout.dtype:
        message = f"the {role} is {array.dtype}, and the plan takes its bytes for {layout.dtype}"
        warnings.warn(message, stacklevel=4)


def fft(x_gpu: GPUArray, y_gpu: GPUArray, plan: Plan, scale: bool = False) -> None:
    """Writes the forward transform of `x_gpu` to `y_gpu`."""
    if plan.out_dtype.kind == "f":
        raise ValueError("a complex to real plan is for ifft")
    plan._run(x_gpu, y_gpu, cufft.CUFFT_FORWARD, x_gpu.size / plan.batch if scale else None)


def ifft(x_gpu: GPUArray, y_gpu: GPUArray, plan: Plan, scale: bool = False) -> None:
    """Writes the inverse transform to `y_gpu`. A complex to real one may overwrite `x_gpu`."""
    if plan.in_dtype.kind == "f":
        raise ValueError("a real to complex plan is for fft")
    plan._run(x_gpu, y_gpu, cufft.CUFFT_INVERSE, y_gpu.size / plan.batch if scale else None)
