"""Trains models/shapes.onnx, the default detector, on the generated scene.

usage: kernhost --site FOLDER_WITH_TORCH_AND_ONNX python tools/train_shapes.py OUTPUT.onnx

The output has YOLOv8's layout: (batch, 4 + classes, cells), for strides 8, 16 and 32.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnx
import torch
import torch.nn.functional as functional
from numpy.typing import NDArray
from torch import nn

import kernhost as kh

NAMES = {0: "disc", 1: "square", 2: "triangle"}
SIZE, STRIDES, MAX_OBJECTS = 256, (8, 16, 32), 8
PICTURES, STEPS, BATCH = 20_000, 4_000, 256
WIDTH = 48
FIRST_SEED = 1_000_000  # Tests use small seeds, which training never sees.


def example(number: int) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """A letterboxed picture, and a row of class and box for each object; class -1 pads."""
    random = np.random.default_rng(number)
    width, height = [(256, 144), (256, 144), (256, 192), (256, 256), (144, 256)][number % 5]
    # Drawn at twice the size and halved, so that edges are soft as after a real letterbox.
    large, objects = kh.testing.scene(
        int(random.integers(500)),
        width=2 * width,
        height=2 * height,
        objects=int(random.integers(2, MAX_OBJECTS + 1)),
        seed=FIRST_SEED + number,
    )
    rows = large[::2] + large[1::2].astype(np.uint16)
    small = large[::2, ::2] if number % 3 == 0 else (rows[:, ::2] + rows[:, 1::2]) // 4
    left, top = (SIZE - width) // 2, (SIZE - height) // 2
    picture = np.full((SIZE, SIZE, 3), 114, np.uint8)
    picture[top : top + height, left : left + width] = small
    truth = np.full((MAX_OBJECTS, 5), -1, np.float32)
    for row, found in enumerate(objects):
        truth[row] = [found.class_id, *(np.array(found.box) / 2 + [left, top, left, top])]
    return picture, truth


def block(inputs: int, outputs: int, stride: int = 1) -> Any:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Detector(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            [
                nn.Sequential(
                    block(3, 8, 2), block(8, 24, 2), block(24, WIDTH, 2), block(WIDTH, WIDTH)
                ),
                nn.Sequential(block(WIDTH, WIDTH, 2), block(WIDTH, WIDTH)),
                nn.Sequential(block(WIDTH, WIDTH, 2), block(WIDTH, WIDTH)),
            ]
        )
        # Fine cells tell overlapping shapes apart, but need the coarse levels' wider view.
        self.merges = nn.ModuleList(
            [block(WIDTH, WIDTH), nn.Sequential(block(WIDTH, WIDTH), block(WIDTH, WIDTH))]
        )
        self.heads = nn.ModuleList(nn.Conv2d(WIDTH, 4 + len(NAMES), 1) for _ in STRIDES)
        for head in self.heads:
            nn.init.constant_(head.bias[4:], -4.0)
        cells = [
            ((x + 0.5) * stride, (y + 0.5) * stride, stride)
            for stride in STRIDES
            for y in range(SIZE // stride)
            for x in range(SIZE // stride)
        ]
        self.register_buffer("centres", torch.tensor(cells).T[None, :2].contiguous())
        self.register_buffer("strides", torch.tensor(cells).T[None, 2:].contiguous())

    def boxes_and_logits(self, features: Any) -> tuple[Any, Any]:
        pyramid = []
        for level in self.levels:
            features = level(features)
            pyramid.append(features)
        for at, merge in zip((1, 0), self.merges, strict=True):
            pyramid[at] = merge(
                pyramid[at] + functional.interpolate(pyramid[at + 1], scale_factor=2)
            )
        outputs = []
        for level, head in zip(pyramid, self.heads, strict=True):
            output = head(level)
            outputs.append(output.reshape(-1, 4 + len(NAMES), int(output.shape[2]) ** 2))
        offsets, sizes, logits = torch.cat(outputs, 2).split([2, 2, len(NAMES)], 1)
        boxes = [self.centres + offsets * self.strides, sizes.exp() * (2 * self.strides)]
        return torch.cat(boxes, 1), logits

    def forward(self, images: Any) -> Any:
        boxes, logits = self.boxes_and_logits(images)
        return torch.cat([boxes, logits.sigmoid()], 1)


def loss_of(model: Detector, images: Any, truth: Any) -> Any:
    """An object is learnt by the cells near its centre, at the stride that suits its size."""
    boxes, logits = model.boxes_and_logits(images)
    centres, sizes = (truth[..., 1:3] + truth[..., 3:5]) / 2, truth[..., 3:5] - truth[..., 1:3]
    side = sizes.amax(-1, keepdim=True)
    stride = torch.where(side < 48, 8, torch.where(side < 72, 16, 32))
    distance = (centres[..., None] - model.centres[:, None]).abs().amax(2) / model.strides
    usable = (stride == model.strides) & (truth[..., :1] >= 0)
    nearest, owner = torch.where(usable, distance, 99).min(1)
    positive = nearest < 1
    wanted = torch.cat([truth[..., :1], centres, sizes], -1).gather(
        1, owner[..., None].expand(-1, -1, 5)
    )

    classes = (wanted[..., :1] == torch.arange(len(NAMES), device=truth.device)) & positive[
        ..., None
    ]
    class_loss = functional.binary_cross_entropy_with_logits(
        logits.mT, classes.float(), reduction="sum"
    )
    error = (boxes.mT - wanted[..., 1:]).abs().sum(-1) / wanted[..., 3].clamp(min=1)
    return (class_loss + 8 * (error * positive).sum()) / positive.sum()


def varied(images: Any, truth: Any, step: int) -> tuple[Any, Any]:
    """The same scenes with their colours turned, and every other time in a mirror."""
    images = images.roll(step % 3, -1)
    if step % 2:
        classes, left, top, right, bottom = truth.unbind(-1)
        images, truth = (
            images.flip(2),
            torch.stack([classes, SIZE - right, top, SIZE - left, bottom], -1),
        )
    return images.permute(0, 3, 1, 2) / 255, truth


def export(model: Detector, output: str) -> None:
    torch.onnx.export(
        model.cpu().eval(),
        (torch.zeros(1, 3, SIZE, SIZE),),
        output,
        input_names=["images"],
        output_names=["output0"],
        dynamic_axes={"images": {0: "batch"}, "output0": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    exported = onnx.load(output)
    metadata = {"task": "detect", "names": repr(NAMES), "imgsz": repr([SIZE, SIZE])}
    onnx.helper.set_model_props(exported, metadata)
    onnx.save(exported, output)


def main(output: str) -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    with ThreadPoolExecutor() as pool:
        examples = list(pool.map(example, range(PICTURES)))
    pictures, truths = (
        torch.from_numpy(np.stack(part)).to(device) for part in zip(*examples, strict=True)
    )

    torch.backends.cudnn.benchmark = True
    model = Detector().to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 1e-2, total_steps=STEPS, pct_start=0.1
    )
    for step in range(STEPS):
        picked = torch.randint(PICTURES, (BATCH,), device=device)
        loss = loss_of(model, *varied(pictures[picked], truths[picked], step))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if (step + 1) % 1000 == 0:
            print(f"step {step + 1}: loss {loss.item():.3f}", flush=True)
    export(model, output)


if __name__ == "__main__":
    main(*sys.argv[1:])
