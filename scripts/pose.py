"""Detections with keypoints, from a YOLO pose head."""

from pathlib import Path
from typing import Any

import class_names
import detect
import kernel_headers
import numpy as np
from yolo_heads import Head

import kernhost as kh

kernels = kh.SourceModule(
    r"""
#include <kernhost/image.cuh>
#include "geometry.cuh"
#include "head.cuh"

// Through the same transform as the boxes, so that the two never drift apart.
__global__ void gather(const kh::Image* images, const float* transforms, const void* tensor,
                       HeadShape shape, const int* rows, const int* counts, int capacity,
                       int points, int values, float* keypoints) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x, frame = blockIdx.z;
    if (index / points >= counts[frame]) return;
    const int row = rows[(size_t)frame * capacity + index / points];
    const int first = shape.first_extra + index % points * values;
    const float2 point = to_picture(shape.read(tensor, frame, row, first),
                                    shape.read(tensor, frame, row, first + 1),
                                    transforms ? transforms + 6 * frame : nullptr);
    float* out = keypoints + 3 * ((size_t)frame * capacity * points + index);
    out[0] = clip(point.x, images[frame].width);
    out[1] = clip(point.y, images[frame].height);
    out[2] = values == 3 ? shape.read(tensor, frame, row, first + 2) : 1.f;
}
""",
    include_dirs=kernel_headers.FOLDERS,
)


def setup(**params: Any) -> tuple[detect.Decoder, int, int]:
    decoder = detect.Decoder(params, "pose")
    match params["kpt_shape"] or decoder.metadata.get("kpt_shape"):
        case [int(points), 2 | 3 as values] if points > 0:
            decoder.check(points * values)
            return decoder, points, values
        case None:
            raise kh.InputError(
                f"{decoder.description} does not say which channels are classes and which are "
                "keypoints; set the param 'kpt_shape', which is [17, 3] for COCO's people"
            )
        case other:
            raise kh.InputError(f"'kpt_shape' is [keypoints, 2 or 3], not {other}")


@kh.stage(static=True, batch=True)
def pose(
    batch: kh.Batch,
    conf: float = 0.25,
    iou: float = 0.45,
    max_det: int = 300,
    agnostic: bool = False,
    multi_label: bool = False,
    classes: class_names.Choice = None,
    kpt_shape: tuple[int, int] | None = None,
    head: Head | None = None,
    labels: list[str] | Path | None = None,
    size: int | tuple[int, int] | None = None,
    model: str | None = None,
    input: str | None = None,
) -> None:
    """Adds the column `keypoints`: x, y and visibility, which is 1 if the model gives none."""
    decoder, points, values = batch.setup
    decoded = decoder.decode(batch, points * values)
    rows = kh.empty((len(batch), max_det), np.int32)
    found = decoder.suppress(batch, decoded, rows)
    keypoints = found.add_column("keypoints", np.float32, (points, 3), fill=None)
    kernels.gather(batch.images, batch.transform, decoded.tensor, decoded.shape, rows, found.count,
                   max_det, points, values, keypoints,
                   threads=(max_det * points, 1, len(batch)))  # fmt: skip
