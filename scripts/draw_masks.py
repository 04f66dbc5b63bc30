"""For `draw`: tints the masks, straight from their run lengths."""

from pathlib import Path

import kernel_headers
import numpy as np

import kernhost as kh

_BLOCKS_FOR_A_FRAME = 64
_BLOCKS_FOR_A_MASK = 8

kernels = kh.SourceModule(Path("kernels/draw_masks.cu"), include_dirs=kernel_headers.FOLDERS)


def tint(batch: kh.Batch, found: kh.Detections, color_ids: kh.Array, opacity: float) -> None:
    """Does nothing to detections that have no masks."""
    runs = found.list_items("mask_rle")
    if runs is None or runs.dtype != np.int32:
        return
    frames, room = runs.shape
    ranges, ends = found["mask_rle"], batch.array("mask_run_ends", room, np.int32)
    kernels.add_up(found.count, found.capacity, ranges, runs, room, ends,
                   grid=(_BLOCKS_FOR_A_FRAME, 1, frames), block=256)  # fmt: skip
    kernels.tint(batch.images, found.count, found.capacity, found.boxes, color_ids, ranges, ends,
                 room, round(256 * opacity),
                 grid=(_BLOCKS_FOR_A_FRAME, _BLOCKS_FOR_A_MASK, frames), block=256)  # fmt: skip
