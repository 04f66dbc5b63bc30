"""Devices, contexts, memory, streams and kernels, as in PyCUDA."""

from _kernhost import DeviceAllocation

from ._driver import unsupported as _unsupported
from ._driver.attributes import device_attribute
from ._driver.constants import (
    compute_mode,
    ctx_flags,
    event_flags,
    func_cache,
    function_attribute,
    host_alloc_flags,
    jit_input_type,
    jit_option,
    limit,
    mem_attach_flags,
    mem_host_register_flags,
    memory_type,
    shared_config,
    stream_flags,
)
from ._driver.copies import (
    memcpy_dtod,
    memcpy_dtod_async,
    memcpy_dtoh,
    memcpy_dtoh_async,
    memcpy_htod,
    memcpy_htod_async,
    memcpy_peer,
    memcpy_peer_async,
    memset_d2d8,
    memset_d2d8_async,
    memset_d2d16,
    memset_d2d16_async,
    memset_d2d32,
    memset_d2d32_async,
    memset_d8,
    memset_d8_async,
    memset_d16,
    memset_d16_async,
    memset_d32,
    memset_d32_async,
)
from ._driver.devices import Context, Device
from ._driver.functions import Function
from ._driver.handlers import ArgumentHandler, In, InOut, Out
from ._driver.host_memory import (
    ManagedAllocation,
    PagelockedHostAllocation,
    RegisteredHostMemory,
    aligned_empty,
    aligned_empty_like,
    aligned_zeros,
    aligned_zeros_like,
    managed_empty,
    managed_empty_like,
    managed_zeros,
    managed_zeros_like,
    pagelocked_empty,
    pagelocked_empty_like,
    pagelocked_zeros,
    pagelocked_zeros_like,
    register_host_memory,
)
from ._driver.memory import (
    PointerHolderBase,
    from_device,
    from_device_like,
    mem_alloc,
    mem_alloc_like,
    mem_alloc_pitch,
    mem_get_info,
    to_device,
)
from ._driver.modules import Linker, Module, module_from_buffer, module_from_file
from ._driver.pitched_copies import Memcpy2D, Memcpy3D, Memcpy3DPeer
from ._driver.session import get_driver_version, get_version, init, start_profiler, stop_profiler
from ._driver.streams import Event, Stream
from ._errors import CompileError, Error, LaunchError, LogicError, MemoryError, RuntimeError

__all__ = [
    "ArgumentHandler",
    "CompileError",
    "Context",
    "Device",
    "DeviceAllocation",
    "Error",
    "Event",
    "Function",
    "In",
    "InOut",
    "LaunchError",
    "Linker",
    "LogicError",
    "ManagedAllocation",
    "Memcpy2D",
    "Memcpy3D",
    "Memcpy3DPeer",
    "MemoryError",
    "Module",
    "Out",
    "PagelockedHostAllocation",
    "PointerHolderBase",
    "RegisteredHostMemory",
    "RuntimeError",
    "Stream",
    "aligned_empty",
    "aligned_empty_like",
    "aligned_zeros",
    "aligned_zeros_like",
    "compute_mode",
    "ctx_flags",
    "device_attribute",
    "event_flags",
    "from_device",
    "from_device_like",
    "func_cache",
    "function_attribute",
    "get_driver_version",
    "get_version",
    "host_alloc_flags",
    "init",
    "jit_input_type",
    "jit_option",
    "limit",
    "managed_empty",
    "managed_empty_like",
    "managed_zeros",
    "managed_zeros_like",
    "mem_alloc",
    "mem_alloc_like",
    "mem_alloc_pitch",
    "mem_attach_flags",
    "mem_get_info",
    "mem_host_register_flags",
    "memcpy_dtod",
    "memcpy_dtod_async",
    "memcpy_dtoh",
    "memcpy_dtoh_async",
    "memcpy_htod",
    "memcpy_htod_async",
    "memcpy_peer",
    "memcpy_peer_async",
    "memory_type",
    "memset_d2d8",
    "memset_d2d8_async",
    "memset_d2d16",
    "memset_d2d16_async",
    "memset_d2d32",
    "memset_d2d32_async",
    "memset_d8",
    "memset_d8_async",
    "memset_d16",
    "memset_d16_async",
    "memset_d32",
    "memset_d32_async",
    "module_from_buffer",
    "module_from_file",
    "pagelocked_empty",
    "pagelocked_empty_like",
    "pagelocked_zeros",
    "pagelocked_zeros_like",
    "register_host_memory",
    "set_debugging",
    "shared_config",
    "start_profiler",
    "stop_profiler",
    "stream_flags",
    "to_device",
]

CUDA_DEBUGGING = False


def set_debugging(flag: bool = True) -> None:
    """Compiles later kernels for a debugger, as `-G` does."""
    global CUDA_DEBUGGING
    CUDA_DEBUGGING = flag


def __getattr__(name: str) -> object:
    return _unsupported.left_out(name)
