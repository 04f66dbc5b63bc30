"""Masks for 30 detections at 1080p.

kernhost's time is all of `segment`: decoding, NMS, and run lengths on the host. PyTorch is given
the boxes and coefficients, and leaves its masks on the GPU.
"""

import json
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

import kernhost as kh

from .rows import OURS, Row, Setting, require, timed
from .workload import CLASSES, OBJECTS, Runner, blank_picture, corners, make_head

WIDTH, HEIGHT, SCALE, TOP = 1920, 1080, 3, 140
COEFFICIENTS, SAMPLES = 32, 160
SETS = 16  # 115 MB, so that they do not stay in the L2 cache.


def torch_masks(coefficients: Tensor, prototypes: Tensor, boxes: Tensor) -> Tensor:
    logits = (coefficients @ prototypes.flatten(1)).view(1, -1, SAMPLES, SAMPLES)
    picture = logits[:, :, TOP // 4 : -TOP // 4]
    enlarged = torch.nn.functional.interpolate(picture, (HEIGHT, WIDTH), mode="bilinear")[0]
    x, y = torch.arange(WIDTH, device="cuda"), torch.arange(HEIGHT, device="cuda")[:, None]
    left, top, right, bottom = boxes.T[:, :, None, None]
    masks = (enlarged > 0) & ((x >= left) & (x < right)) & ((y >= top) & (y < bottom))
    torch.cuda.synchronize()
    return masks


def measure(setting: Setting) -> Iterator[Row]:
    transform = kh.to_device(np.array([[1 / SCALE, 0, 0], [0, 1 / SCALE, TOP]], np.float32))
    ours, theirs = [], []
    for seed in range(SETS):
        head, kept = make_head(seed, COEFFICIENTS)
        blobs = torch.randn((1, COEFFICIENTS, SAMPLES // 4, SAMPLES // 4), device="cuda")
        prototypes = torch.nn.functional.interpolate(blobs, scale_factor=4, mode="bicubic")[0]
        boxes = np.round((corners(head, kept) - np.array([0, TOP, 0, TOP], np.float32)) * SCALE)
        coefficients = head[4 + CLASSES :, kept].T.copy()
        theirs.append((torch.tensor(coefficients).cuda(), prototypes, torch.tensor(boxes).cuda()))
        arrays = {"output0": head, "output1": prototypes.cpu().numpy()}
        ours.append({"transform": transform} | {k: kh.to_device(v) for k, v in arrays.items()})
    areas = [int(torch_masks(*each).sum()) for each in theirs]

    def with_torch(number: int) -> float:
        seconds, masks = timed(lambda: torch_masks(*theirs[number % SETS]))
        require(int(masks.sum()) == areas[number % SETS], "PyTorch's masks vary")
        return seconds

    def check(number: int, records: list[str]) -> None:
        runs = [each["mask_rle"] for each in json.loads(records[0])["detections"]]
        require(len(runs) == OBJECTS, "the count of masks")
        masks = np.stack([np.repeat(np.arange(len(each)) % 2 == 1, each) for each in runs])
        expected = torch_masks(*theirs[number % SETS]).flatten(1)
        wrong = int((torch.from_numpy(masks).cuda() != expected).sum())
        require(wrong < areas[number % SETS] / 1000, f"{wrong} pixels differ from PyTorch's")

    runner, picture = Runner(setting.scratch, {"script": "segment"}), blank_picture(WIDTH, HEIGHT)
    with_kernhost = runner.contender(lambda number: [(picture, ours[number % SETS])], check, SETS)
    row = Row(f"Masks, {OBJECTS} detections at 1080p", "us")
    row.race({OURS: with_kernhost, "PyTorch": with_torch}, rounds=200)
    row.at_least(5, "PyTorch")
    yield row
