"""Fits each picture into the model's input: converts, resizes, pads and scales in one pass.

The pixels equal those of OpenCV's INTER_LINEAR resize, which is what the models saw in training.
Pixels that are not square are stretched in the same resize, so the model sees the true shape.
"""

import math
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import yolo_heads

import kernhost as kh

_USUAL_STRIDE = 32
_BLOCK = (64, 4)
_MOST_ROWS_FOR_A_THREAD = 16
_BLOCKS_FOR_A_PROCESSOR = 4
_OPTIONS = [
    f"-DACROSS={_BLOCK[0]}",
    f"-DDOWN={_BLOCK[1]}",
    f"-DMOST_ROWS={_MOST_ROWS_FOR_A_THREAD}",
]

kernels = kh.SourceModule(Path("kernels/letterbox.cu"), options=_OPTIONS)

_STYLE_NUMBERS = {"yolox": 1, "yolox_legacy": 2}


class Target(NamedTuple):
    array: str
    size: yolo_heads.Size
    dtype: str
    style: str
    stride: int


def setup(
    size: int | tuple[int, int] | None,
    style: str,
    dtype: str | None,
    fill: int,
    rect: bool,
    model: str | None = None,
    output: str | None = None,
) -> Target:
    if not 0 <= fill <= 255:
        raise kh.InputError(f"letterbox: fill is a level from 0 to 255, not {fill}")
    network = yolo_heads.chosen_model(model)
    size = yolo_heads.input_size(network, size)
    array, dtype = yolo_heads.picture_input("the letterbox", network, output, dtype)
    if network is None:
        return Target(array, size, dtype, style, _USUAL_STRIDE)
    if rect and None not in network.inputs[0].shape[2:]:
        raise kh.InputError(f"{network.path}: its input's size is fixed, so 'rect' must be off")
    if style == "auto":
        style = yolo_heads.head_of(network, size) or "ultralytics"
    stride: Any = network.metadata.get("stride")
    is_stride = isinstance(stride, int) and stride > 0
    return Target(array, size, dtype, style, stride if is_stride else _USUAL_STRIDE)


def _shown_size(image: kh.Image) -> yolo_heads.Size:
    """As kh::Image has it."""
    aspect = image.pixel_aspect
    return round(image.width * max(aspect, 1)), round(image.height / min(aspect, 1))


def least_padded(batch: kh.Batch, target: Target, scale_up: bool) -> yolo_heads.Size:
    """The size with whole strides of padding taken away. Mixed sizes get the full one."""
    (w, h), *others = {_shown_size(frame.image) for frame in batch}
    if others:
        return target.size
    ratio = min(target.size[0] / w, target.size[1] / h, math.inf if scale_up else 1)
    width, height = (
        room - (room - max(1, round(side * ratio))) // target.stride * target.stride
        for room, side in zip(target.size, (w, h), strict=True)
    )
    return width, height


def _tiles(frames: int, width: int, height: int) -> tuple[int, tuple[int, int, int]]:
    """The rows of a tile, and the grid of tiles."""
    # Taller tiles spread the cost of their taps, as long as they fill the device in every wave.
    across = math.ceil(width / (2 * _BLOCK[0]))
    enough = _BLOCKS_FOR_A_PROCESSOR * kh.device().processors
    for_a_thread = math.ceil(frames * across * height / _BLOCK[1] / enough)
    waves = math.ceil(for_a_thread / _MOST_ROWS_FOR_A_THREAD)
    rows = _BLOCK[1] * math.ceil(for_a_thread / waves)
    return rows, (across, math.ceil(height / rows), frames)


@kh.stage(static=True, batch=True)
def letterbox(
    batch: kh.Batch,
    size: int | tuple[int, int] | None = None,
    style: Literal["auto", "ultralytics", "yolox", "yolox_legacy"] = "auto",
    dtype: Literal["float32", "float16"] | None = None,
    fill: int = 114,
    scale_up: bool = True,
    rect: bool = False,
) -> None:
    """Ultralytics' style is centred RGB from 0 to 1; YOLOX's is top-left BGR from 0 to 255."""
    target: Target = batch.setup
    width, height = least_padded(batch, target, scale_up) if rect else target.size
    tensor = batch.array(target.array, (3, height, width), target.dtype)
    transforms = batch.array("transform", (2, 3), np.float32)
    rows, grid = _tiles(len(batch), width, height)
    kernels.letterbox(batch.images, transforms, tensor, target.dtype == "float16", (width, height),
                      target.size, rows, scale_up, fill, _STYLE_NUMBERS.get(target.style, 0),
                      grid=grid, block=_BLOCK)  # fmt: skip
