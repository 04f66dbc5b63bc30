"""Copies of rectangles and boxes."""

import numpy as np

from _kernhost import driver_copy

from .._errors import LogicError
from .copies import AnyStream, DevicePointer, HostBuffer
from .unsupported import no_textures


class _PitchedCopy:
    src_x_in_bytes = src_y = src_z = src_pitch = src_height = src_lod = 0
    dst_x_in_bytes = dst_y = dst_z = dst_pitch = dst_height = dst_lod = 0
    width_in_bytes = height = 0

    # Each is the memory, and whether it is the host's.
    _source: tuple[object, bool] | None = None
    _destination: tuple[object, bool] | None = None

    def set_src_host(self, buffer: HostBuffer) -> None:
        self._source = buffer, True

    def set_dst_host(self, buffer: HostBuffer) -> None:
        self._destination = buffer, True

    def set_src_device(self, devptr: DevicePointer) -> None:
        self._source = devptr, False

    def set_dst_device(self, devptr: DevicePointer) -> None:
        self._destination = devptr, False

    def set_src_unified(self, buffer: object) -> None:
        self._source = buffer, isinstance(buffer, np.ndarray)

    def set_dst_unified(self, buffer: object) -> None:
        self._destination = buffer, isinstance(buffer, np.ndarray)

    set_src_array = set_dst_array = no_textures

    def _copy_plane(self, routine: str, plane: int, stream: AnyStream, wait: bool) -> None:
        if self._source is None or self._destination is None:
            raise LogicError(f"{routine} failed: set the source and the destination first")

        def place(x: int, y: int, z: int, pitch: int, height: int) -> tuple[int, int]:
            pitch = int(pitch or self.width_in_bytes)
            row = int(y) + (int(z) + plane) * int(height or self.height)
            return row * pitch + int(x), pitch

        source = place(self.src_x_in_bytes, self.src_y, self.src_z, self.src_pitch, self.src_height)
        target = place(self.dst_x_in_bytes, self.dst_y, self.dst_z, self.dst_pitch, self.dst_height)
        driver_copy(
            routine,
            (*self._destination, *target),
            (*self._source, *source),
            self.width_in_bytes,
            self.height,
            stream,
            wait,
        )


class Memcpy2D(_PitchedCopy):
    """Set its ends and sizes, then call it: with a stream to queue it, else to copy now."""

    def __call__(self, stream: AnyStream = None, aligned: bool = False) -> None:
        if isinstance(stream, bool):  # `aligned`, by position.
            stream = None
        self._copy_plane("cuMemcpy2D", 0, stream, stream is None)


class Memcpy3D(_PitchedCopy):
    """As Memcpy2D, for `depth` planes that are `src_height` and `dst_height` rows apart."""

    depth = 0

    def __call__(self, stream: AnyStream = None) -> None:
        # The last plane goes first, so that nothing is copied of a box that does not fit.
        for plane in reversed(range(self.depth)):
            self._copy_plane("cuMemcpy3D", plane, stream, stream is None and plane == 0)


class Memcpy3DPeer(Memcpy3D):
    """An address names its own GPU, so the contexts are not needed."""

    def set_src_context(self, ctx: object) -> None:
        pass

    def set_dst_context(self, ctx: object) -> None:
        pass
