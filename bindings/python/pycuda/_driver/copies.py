"""Copies and fills. Each is checked against the size of the memory that it touches."""

from collections.abc import Buffer
from operator import index
from typing import Any

from numpy.typing import NDArray

from _kernhost import driver_copy, driver_fill

# An allocation, an address, or any library's device array.
DevicePointer = Any
HostBuffer = Buffer | NDArray[Any]
# A Stream, another library's stream, or None for the default stream.
AnyStream = Any


def _host(buffer: HostBuffer) -> tuple[object, bool, int, int]:
    return buffer, True, 0, 0


def _device(pointer: DevicePointer) -> tuple[object, bool, int, int]:
    return pointer, False, 0, 0


def memcpy_htod(dest: DevicePointer, src: HostBuffer) -> None:
    """Copies all of `src`, which is contiguous in either order."""
    driver_copy("cuMemcpyHtoD", _device(dest), _host(src), None, 1, None, True)


def memcpy_htod_async(dest: DevicePointer, src: HostBuffer, stream: AnyStream = None) -> None:
    driver_copy("cuMemcpyHtoDAsync", _device(dest), _host(src), None, 1, stream, False)


def memcpy_dtoh(dest: HostBuffer, src: DevicePointer) -> None:
    """Fills all of `dest`, which is contiguous in either order."""
    driver_copy("cuMemcpyDtoH", _host(dest), _device(src), None, 1, None, True)


def memcpy_dtoh_async(dest: HostBuffer, src: DevicePointer, stream: AnyStream = None) -> None:
    driver_copy("cuMemcpyDtoHAsync", _host(dest), _device(src), None, 1, stream, False)


def memcpy_dtod(dest: DevicePointer, src: DevicePointer, size: int) -> None:
    driver_copy("cuMemcpyDtoD", _device(dest), _device(src), size, 1, None, False)


def memcpy_dtod_async(
    dest: DevicePointer, src: DevicePointer, size: int, stream: AnyStream = None
) -> None:
    driver_copy("cuMemcpyDtoDAsync", _device(dest), _device(src), size, 1, stream, False)


def memcpy_peer(
    dest: DevicePointer,
    src: DevicePointer,
    size: int,
    dest_context: Any = None,
    src_context: Any = None,
) -> None:
    """Copies between GPUs, after the work of both contexts. An address names its own GPU."""
    for context in (dest_context, src_context):
        if context is not None:
            context._device._session.synchronize()
    driver_copy("cuMemcpyPeer", _device(dest), _device(src), size, 1, None, True)


def memcpy_peer_async(
    dest: DevicePointer,
    src: DevicePointer,
    size: int,
    dest_context: Any = None,
    src_context: Any = None,
    stream: AnyStream = None,
) -> None:
    driver_copy("cuMemcpyPeerAsync", _device(dest), _device(src), size, 1, stream, False)


def _fill(
    bits: int,
    dest: DevicePointer,
    data: int,
    width: int,
    height: int,
    pitch: int,
    stream: AnyStream,
) -> None:
    value = index(data)
    if not -(1 << bits - 1) <= value < 1 << bits:
        raise OverflowError(f"{value} does not fit in {bits} bits")
    size = bits // 8
    row_bytes = index(width) * size
    target = dest, False, 0, pitch
    driver_fill(f"cuMemsetD{bits}", target, value % (1 << bits), size, row_bytes, height, stream)


def memset_d8(dest: DevicePointer, data: int, size: int) -> None:
    _fill(8, dest, data, size, 1, 0, None)


def memset_d8_async(dest: DevicePointer, data: int, size: int, stream: AnyStream = None) -> None:
    _fill(8, dest, data, size, 1, 0, stream)


def memset_d2d8(dest: DevicePointer, pitch: int, data: int, width: int, height: int) -> None:
    _fill(8, dest, data, width, height, pitch, None)


def memset_d2d8_async(
    dest: DevicePointer, pitch: int, data: int, width: int, height: int, stream: AnyStream = None
) -> None:
    _fill(8, dest, data, width, height, pitch, stream)


def memset_d16(dest: DevicePointer, data: int, size: int) -> None:
    _fill(16, dest, data, size, 1, 0, None)


def memset_d16_async(dest: DevicePointer, data: int, size: int, stream: AnyStream = None) -> None:
    _fill(16, dest, data, size, 1, 0, stream)


def memset_d2d16(dest: DevicePointer, pitch: int, data: int, width: int, height: int) -> None:
    _fill(16, dest, data, width, height, pitch, None)


def memset_d2d16_async(
    dest: DevicePointer, pitch: int, data: int, width: int, height: int, stream: AnyStream = None
) -> None:
    _fill(16, dest, data, width, height, pitch, stream)


def memset_d32(dest: DevicePointer, data: int, size: int) -> None:
    _fill(32, dest, data, size, 1, 0, None)


def memset_d32_async(dest: DevicePointer, data: int, size: int, stream: AnyStream = None) -> None:
    _fill(32, dest, data, size, 1, 0, stream)


def memset_d2d32(dest: DevicePointer, pitch: int, data: int, width: int, height: int) -> None:
    _fill(32, dest, data, width, height, pitch, None)


def memset_d2d32_async(
    dest: DevicePointer, pitch: int, data: int, width: int, height: int, stream: AnyStream = None
) -> None:
    _fill(32, dest, data, width, height, pitch, stream)
