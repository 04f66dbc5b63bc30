"""The shipped pre- and post-processing at batch 1, beside the same steps in PyTorch.

A 1080p frame on the GPU becomes a 640x640 fp16 tensor, and a head of (84, 8400) with 300
candidates becomes 30 boxes on the host. Wall time with the wait, and with no model between.
"""

import itertools
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from measuring import goal, median_microseconds, show
from numpy.typing import NDArray

import _kernhost
import kernhost as kh

INPUT_SETS = 32  # 190 MB in all, so that they do not stay in the L2 cache.
OBJECTS = 30


def make_head() -> NDArray[np.float32]:
    random = np.random.default_rng(0)
    head = random.uniform(0, 0.05, (84, 8400))
    head[:4] = random.uniform(20, 620, (4, 8400))
    anchors = random.choice(8400, 10 * OBJECTS, replace=False)
    objects = np.arange(10 * OBJECTS) // 10
    boxes = [
        60 + 100 * (objects % 6),
        170 + 70 * (objects // 6),
        60 + 0 * objects,
        50 + 0 * objects,
    ]
    head[:4, anchors] = random.normal(boxes, 1.5)
    head[4 + objects % 5, anchors] = random.uniform(0.3, 0.95, len(anchors))
    return head.astype(np.float32)


def time_kernhost(head: NDArray[np.float32]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        pipeline = Path(folder) / "pre_post.yaml"
        pipeline.write_text(
            "stages: [{script: letterbox, params: {dtype: float16}}, script: detect]"
        )
        # The runner's own submit and wait; kh.testing.Runner would add its copies.
        rig = _kernhost.Rig(str(pipeline), None, [], [], True)
    pixels = np.random.default_rng(1).integers(0, 256, (1620, 1920), np.uint8)
    inputs = itertools.cycle(
        [
            [
                (
                    kh.Frame.from_numpy(pixels, "nv12").image,
                    "",
                    0,
                    0.0,
                    {"output0": kh.to_device(head)},
                )
            ]
            for _ in range(INPUT_SETS)
        ]
    )
    (microseconds,) = median_microseconds(lambda: rig.run(next(inputs)), rounds=3000)
    assert len(json.loads(rig.record(0))["detections"]) == OBJECTS
    return microseconds


def time_torch(head: NDArray[np.float32]) -> float:
    """It starts from RGB and reuses one input, both of which favour it."""
    picture = torch.randint(256, (1, 1080, 1920, 3), dtype=torch.uint8, device="cuda")
    output = torch.from_numpy(head).cuda()

    def once() -> Any:
        planar = picture.permute(0, 3, 1, 2).half()
        resized = torch.nn.functional.interpolate(planar, size=(360, 640), mode="bilinear")
        torch.nn.functional.pad(resized, (0, 0, 140, 140), value=114).div(255).contiguous()
        scores, classes = output[4:].max(0)
        (rows,) = torch.where(scores > 0.25)
        boxes = torchvision.ops.box_convert(output[:4, rows].T, "cxcywh", "xyxy")
        scores, classes = scores[rows], classes[rows]
        kept = torchvision.ops.nms(boxes + 1000 * classes[:, None], scores, 0.45)
        return torch.column_stack([boxes, scores, classes])[kept].cpu()

    assert len(once()) == OBJECTS
    return median_microseconds(once, rounds=300)[0]


def main() -> bool:
    print(f"Pre+post at batch 1 on {kh.device().name}")
    head = make_head()
    ours, theirs = time_kernhost(head), time_torch(head)
    show("kernhost", ours, "us")
    show("PyTorch", theirs, "us")
    return goal("times as fast as PyTorch (goal: 15 or more)", theirs / ours, theirs / ours >= 15)


if __name__ == "__main__":
    sys.exit(not main())
