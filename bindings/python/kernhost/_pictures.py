"""Pictures to and from NumPy."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import _kernhost
from _kernhost import Image

from ._arrays import Device, device, empty
from ._lazy_numpy import np
from ._source_module import SourceModule

if TYPE_CHECKING:
    from numpy.typing import NDArray

PixelFormat = Literal["gray", "rgb", "bgr", "nv12", "yuv420p", "yuv422p", "yuv444p"]
Color = Literal["bt601-limited", "bt601-full", "bt709-limited", "bt709-full"]
type Pixels = NDArray[Any] | Sequence[NDArray[Any]]


def default_color(format: str) -> Color:
    return "bt601-full" if format in ("gray", "rgb", "bgr") else "bt601-limited"


@functools.cache
def _converter(_device: Device) -> SourceModule:
    return SourceModule(r"""
#include <kernhost/image.cuh>

__global__ void to_rgb(kh::Image image, uchar3* out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (image.contains(x, y)) out[(size_t)y * image.width + x] = image.rgb(x, y);
}
""")


def to_rgb(image: Image) -> NDArray[np.uint8]:
    if image.format == "rgb":
        return image.planes[0].numpy()
    out = empty((image.height, image.width, 3), np.uint8)
    _converter(device()).to_rgb(image, out, threads=(image.width, image.height))
    return out.numpy()


def _split_planes(pixels: NDArray[Any], format: str) -> list[NDArray[Any]]:
    """Takes OpenCV's stacked layout of NV12 apart."""
    if format != "nv12":
        return [pixels]
    if pixels.ndim != 2 or pixels.shape[0] % 3 or pixels.shape[1] % 2:
        raise ValueError(
            f"nv12 is (height * 3 / 2, width), or a list of planes; not {pixels.shape}"
        )
    height = pixels.shape[0] * 2 // 3
    return [pixels[:height], pixels[height:].reshape(height // 2, -1, 2)]


def from_numpy(
    pixels: Pixels, format: PixelFormat | None, color: Color | None, pixel_aspect: float = 1.0
) -> Image:
    if isinstance(pixels, np.ndarray):
        format = format or ("gray" if pixels.ndim == 2 else "rgb")
        planes = _split_planes(pixels, format)
    elif format is None:
        raise TypeError("a picture is a NumPy array, or a list of planes with format=")
    else:
        planes = [np.asarray(plane) for plane in pixels]
    if any(plane.dtype != np.uint8 or plane.ndim < 2 for plane in planes):
        raise TypeError(f"a picture holds rows of uint8, not {planes[0].dtype} {planes[0].shape}")

    height, width = planes[0].shape[:2]
    image = _kernhost.allocate_image(
        width, height, format, color or default_color(format), pixel_aspect
    )
    wanted, given = [plane.shape for plane in image.planes], [plane.shape for plane in planes]
    if wanted != given:
        raise ValueError(f"a {width}x{height} {format} picture has planes {wanted}, not {given}")
    for plane, values in zip(image.planes, planes, strict=True):
        plane[...] = values
    return image


def copy_of(image: Image) -> Image:
    copy = _kernhost.allocate_image(
        image.width, image.height, image.format, image.color, image.pixel_aspect
    )
    for plane, values in zip(copy.planes, image.planes, strict=True):
        plane[...] = values
    return copy
