"""The shipped `letterbox` and `detect`, with no model between them.

An NV12 frame on the GPU becomes a 640x640 fp16 tensor, and a head of (84, 8400) with 300
candidates becomes 30 boxes on the host. It is wall time, with the wait.
"""

from collections.abc import Iterator

import numpy as np
import torch

import kernhost as kh

from . import pre_post_peers as peers
from .by_hand import ByHand
from .pre_post_inputs import FRAMES, Inputs
from .rows import OURS, Contender, Figure, Row, Setting, timed
from .workload import Runner, boxes_of

# They shrink by 3 and by 2.6.
SIZES = ((1920, 1080), (1664, 936))
CPP, EMPTY, FLOOR = "hand-written C++", "an empty launch and its wait", "the memory floor"


def with_kernhost(setting: Setting, inputs: Inputs, batch: int) -> Contender:
    letterbox = {"script": "letterbox", "params": {"dtype": "float16"}}
    runner = Runner(setting.scratch, letterbox, {"script": "detect"})
    pixels = inputs.pictures.cpu().numpy()
    images = [kh.Frame.from_numpy(each, "nv12", "bt709-limited").image for each in pixels]
    heads = kh.to_device(inputs.heads.cpu().numpy())
    # Each head has a recording, and a lane keeps only so many. As in a run, pictures vary in each.
    period = max(32 // batch, 2)
    arrays = [{"output0": heads[at]} for at in range(period * batch)]

    def frames_for(number: int) -> list[tuple[kh.Image, dict[str, kh.Array]]]:
        frames = range(number * batch, (number + 1) * batch)
        return [(images[at % (FRAMES - 1)], arrays[at % len(arrays)]) for at in frames]

    def check(number: int, records: list[str]) -> None:
        boxes = np.stack([boxes_of(each) for each in records])
        inputs.check_boxes(number % period * batch, boxes, in_picture=True)

    for number in range(2 * period):
        tensor = runner.run(frames_for(number)).find(0, "images")
        assert tensor is not None
        inputs.check_tensor(number * batch % (FRAMES - 1), torch.from_numpy(tensor.numpy()).cuda())
        del tensor  # A lane gives up an array that is kept.
    return runner.contender(frames_for, check, period)


def bytes_a_second() -> float:
    source, target = torch.rand((2, 2**28), device="cuda")

    def copy() -> None:
        for _ in range(10):
            target.copy_(source)
        torch.cuda.synchronize()

    return float(20 * source.nbytes / Figure.of([timed(copy)[0] for _ in range(5)]).median)


def measure_one(setting: Setting, inputs: Inputs, batch: int) -> Row:
    row = Row(f"Pre+post, {inputs.width}x{inputs.height}, batch {batch}", "us a frame")
    by_hand = ByHand(setting.scratch, inputs.width, inputs.height)
    contenders = {
        OURS: with_kernhost(setting, inputs, batch),
        CPP: peers.with_cpp(inputs, batch, by_hand),
    }
    if batch == 1:
        contenders[EMPTY] = lambda _: by_hand.seconds("launch_nothing")
    with row.peer("CuPy, with kernhost's kernels"):
        contenders["CuPy, with kernhost's kernels"] = peers.with_cupy(inputs, batch)
    row.race(contenders, rounds=2000 if batch == 1 else 300, scale=1e6 / batch)

    slower = {"PyTorch": peers.with_torch(inputs, batch)}
    with row.peer("CV-CUDA, the letterbox alone"):
        slower["CV-CUDA, the letterbox alone"] = peers.with_cvcuda(inputs, batch)
    row.race(slower, rounds=100, scale=1e6 / batch)

    row.at_most(1, CPP)
    row.at_least(15, "PyTorch")
    if batch > 1:
        row.figures[FLOOR] = Figure.of([1e6 * inputs.least_bytes() / bytes_a_second()])
    row.at_most(2, EMPTY, is_aim=True)
    row.at_most(1.5, FLOOR, is_aim=True)
    return row


def measure(setting: Setting) -> Iterator[Row]:
    for size in SIZES:
        inputs = Inputs(*size)
        for batch in (1, 32):
            yield measure_one(setting, inputs, batch)
