"""The pictures and heads that every contender in pre_post.py takes, and the checks on its work."""

import numpy as np
import torch
from torch import Tensor

from .rows import require
from .workload import SIDE, Floats, corners, make_head

FRAMES = 64  # Over 300 MB, so that none stays in the L2 cache.


def nv12_to_rgb(nv12: Tensor) -> Tensor:
    """BT.709 with a limited range, as (3, height, width) from 0 to 1."""
    height = len(nv12) * 2 // 3
    luma = (nv12[:height].float() - 16) / 219
    chroma = (nv12[height:].float() - 128).view(height // 2, -1, 2) / 224
    u, v = chroma.repeat_interleave(2, 0).repeat_interleave(2, 1).unbind(2)
    colours = [luma + 1.5748 * v, luma - 0.187324 * u - 0.468124 * v, luma + 1.8556 * u]
    return torch.stack(colours).clamp(0, 1)


class Inputs:
    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.rows = height * SIDE // width
        self.top = (SIDE - self.rows) // 2
        shape = (FRAMES, height * 3 // 2, width)
        self.pictures = torch.randint(256, shape, dtype=torch.uint8, device="cuda")
        made = [make_head(seed) for seed in range(FRAMES)]
        self.heads = torch.from_numpy(np.stack([head for head, _ in made])).cuda()
        self._boxes = np.stack([corners(*each) for each in made])

    def check_boxes(self, first: int, boxes: Floats, *, in_picture: bool = False) -> None:
        """`boxes` are (frames, objects, 4), from the heads that start at `first`."""
        expected = self._boxes[first : first + len(boxes)]
        if in_picture:
            scaled = (expected - [0, self.top] * 2) * self.width / SIDE
            expected = scaled.clip(0, [self.width, self.height] * 2)
        require(boxes.shape == expected.shape and np.allclose(boxes, expected, atol=0.01), "boxes")

    def check_tensor(self, picture: int, tensor: Tensor, levels: float = 2) -> None:
        rgb = nv12_to_rgb(self.pictures[picture])[None]
        resized = torch.nn.functional.interpolate(rgb, (self.rows, SIDE), mode="bilinear")[0]
        expected = torch.nn.functional.pad(resized, (0, 0, self.top, self.top), value=114 / 255)
        error = 255 * float((tensor - expected).abs().max())
        require(error <= levels, f"the tensor is {error:.1f} levels off")

    def least_bytes(self) -> int:
        """For a frame: the rows that are sampled, the tensor, and the head's class scores."""
        centres = (np.arange(self.rows) + 0.5) * self.height / self.rows - 0.5
        sampled = np.union1d(np.floor(centres), np.ceil(centres))
        picture = self.width * (len(sampled) + len(np.unique(sampled // 2)))
        return picture + 3 * SIDE * SIDE * 2 + int(self.heads[0, 4:].nbytes)
