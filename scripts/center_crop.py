"""Makes a classifier's input: shrinks each picture to cover it, cuts out the middle, and scales.

The filter widens as the picture shrinks, as Pillow's does, which is what classifiers saw in
training. A plain bilinear resize aliases, and changes their answers.
"""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import yolo_heads

import kernhost as kh

Triple = tuple[float, float, float]

_USUAL_SIZE = 224
# The share of the picture that is kept, the means, and the deviations.
_STYLES = {
    "ultralytics": (1.0, (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)),
    "imagenet": (0.875, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
}

kernels = kh.SourceModule(Path("kernels/center_crop.cu"))


class Target(NamedTuple):
    array: str
    dtype: str
    size: yolo_heads.Size
    cover: yolo_heads.Size
    mean: Triple
    std: Triple


def setup(
    size: int | tuple[int, int] | None,
    style: str,
    crop: float | None,
    mean: Triple | None,
    std: Triple | None,
    dtype: Literal["float32", "float16"] | None = None,
    model: str | None = None,
    output: str | None = None,
) -> Target:
    if crop is not None and not 0.1 <= crop <= 1:
        raise kh.InputError(f"the param 'crop' must be from 0.1 to 1, not {crop}")
    if std is not None and not min(std) > 0:
        raise kh.InputError(f"the param 'std' must be above 0, not {std}")
    network = yolo_heads.chosen_model(model)
    if style == "auto":
        style = "ultralytics" if network and "task" in network.metadata else "imagenet"
    usual_crop, usual_mean, usual_std = _STYLES[style]
    width, height = yolo_heads.input_size(network, size, _USUAL_SIZE)
    cover = int(width / (crop or usual_crop)), int(height / (crop or usual_crop))
    array, kind = yolo_heads.picture_input("center_crop", network, output, dtype)
    return Target(array, kind, (width, height), cover, mean or usual_mean, std or usual_std)


@kh.stage(static=True, batch=True)
def center_crop(
    batch: kh.Batch,
    size: int | tuple[int, int] | None = None,
    style: Literal["auto", "ultralytics", "imagenet"] = "auto",
    crop: float | None = None,
    mean: Triple | None = None,
    std: Triple | None = None,
    interpolation: Literal["bilinear", "bicubic"] = "bilinear",
) -> None:
    """The tensor is RGB: (level / 255 - mean) / std. `style` gives `crop`, `mean` and `std`."""
    target: Target = batch.setup
    (width, height), frames, bicubic = target.size, len(batch), interpolation == "bicubic"
    taps = kh.empty((frames, width + height, 4), np.int32)
    kernels.plan(batch.images, taps, batch.array("transform", (2, 3)), target.size, target.cover,
                 bicubic, threads=(width + height, 1, frames))  # fmt: skip
    tensor = batch.array(target.array, (3, height, width), target.dtype)
    kernels.center_crop(batch.images, taps, tensor, target.dtype == "float16", target.size, bicubic,
                        target.mean, target.std, threads=(width, height, frames))  # fmt: skip
