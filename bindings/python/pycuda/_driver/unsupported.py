"""The parts of PyCUDA that are left out, each with what to use instead."""

from typing import NoReturn

from .._errors import UnsupportedError

TEXTURES = (
    "texture and surface references, and the CUDA arrays behind them, are not supported (CUDA 12 "
    "removed the references). Instead, pass the data as a `const T* __restrict__` pointer with its "
    "width, and index it in the kernel"
)
IPC = (
    "CUDA IPC handles are not supported. Instead, use threads, which all share the context, or "
    "send the values through multiprocessing.shared_memory"
)

_ADVICE = {
    **dict.fromkeys(
        """Array ArrayDescriptor ArrayDescriptor3D TextureReference SurfaceReference array_format
        array3d_flags address_mode filter_mode TRSA_OVERRIDE_FORMAT TRSF_READ_AS_INTEGER
        TRSF_NORMALIZED_COORDINATES TR_DEFAULT dtype_to_array_format matrix_to_array np_to_array
        gpuarray_to_array make_multichannel_2d_array bind_array_to_texref matrix_to_texref
        memcpy_atoa memcpy_atod memcpy_atoh memcpy_dtoa memcpy_htoa""".split(),
        TEXTURES,
    ),
    **dict.fromkeys(["IPCMemoryHandle", "mem_get_ipc_handle", "ipc_mem_flags"], IPC),
}


def no_textures(*arguments: object, **keywords: object) -> NoReturn:
    raise UnsupportedError(TEXTURES)


class _LeftOut:
    """Can be imported and named, so that a program fails only where it really needs the thing."""

    def __init__(self, message: str) -> None:
        self._message = message

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise UnsupportedError(self._message)

    def __getattr__(self, name: str) -> "_LeftOut":
        if name.startswith("_"):
            raise AttributeError(name)
        return self


def left_out(name: str) -> object:
    """What `pycuda.driver` answers for a name that it does not define."""
    if name not in _ADVICE:
        raise AttributeError(f"module 'pycuda.driver' has no attribute '{name}'")
    return _LeftOut(f"pycuda.driver.{name}: {_ADVICE[name]}")
