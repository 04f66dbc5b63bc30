"""For `draw`: lines at any angle, for skeletons and oriented boxes."""

from pathlib import Path

import kernel_headers
import numpy as np

import kernhost as kh

_BLOCKS_FOR_A_FRAME = 256

# COCO's 17 points are the nose, then left and right eyes, ears, shoulders, elbows, wrists, hips,
# knees and ankles.
_FACE = ((0, 1), (0, 2), (1, 2), (1, 3), (2, 4), (3, 5), (4, 6))
_TRUNK = ((5, 6), (5, 11), (6, 12), (11, 12))
_ARMS_AND_LEGS = tuple((joint, joint + 2) for joint in (5, 6, 7, 8, 11, 12, 13, 14))
LIMBS = {17: _FACE + _TRUNK + _ARMS_AND_LEGS}

kernels = kh.SourceModule(Path("kernels/draw_strokes.cu"), include_dirs=kernel_headers.FOLDERS)


def _paint(
    batch: kh.Batch,
    found: kh.Detections,
    strokes: kh.Array,
    bounds: kh.Array,
    dots: int,
    color_ids: kh.Array,
    thickness: int,
) -> None:
    kernels.paint(batch.images, found.count, found.capacity, strokes, bounds, strokes.shape[2],
                  dots, color_ids, thickness,
                  grid=(_BLOCKS_FOR_A_FRAME, 1, len(batch)), block=256)  # fmt: skip


def skeletons(
    batch: kh.Batch,
    found: kh.Detections,
    keypoints: kh.Array,
    color_ids: kh.Array,
    thickness: int,
    min_visibility: float,
) -> None:
    """A dot for each visible keypoint, and the limbs of a layout that is in LIMBS."""
    frames, capacity, points, _ = keypoints.shape
    pairs = [*((point, point) for point in range(points)), *LIMBS.get(points, ())]
    strokes, bounds = kh.empty((frames, capacity, len(pairs), 4)), kh.empty((frames, capacity, 4))
    kernels.join_keypoints(found.count, capacity, keypoints, points, kh.to_device(pairs, np.int32),
                           len(pairs), min_visibility, strokes, bounds,
                           threads=(capacity, 1, frames))  # fmt: skip
    _paint(batch, found, strokes, bounds, points, color_ids, thickness)


def turned_boxes(
    batch: kh.Batch, found: kh.Detections, turned: kh.Array, color_ids: kh.Array, thickness: int
) -> kh.Array:
    """Draws the outlines, and returns boxes with no area that say where the tags go."""
    frames, capacity, _ = turned.shape
    strokes = kh.empty((frames, capacity, 4, 4))
    bounds, tops = kh.empty((frames, capacity, 4)), kh.empty((frames, capacity, 4))
    kernels.join_corners(found.count, capacity, turned, strokes, bounds, tops,
                         threads=(capacity, 1, frames))  # fmt: skip
    _paint(batch, found, strokes, bounds, 0, color_ids, thickness)
    return tops
