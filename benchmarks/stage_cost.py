"""What a stage adds to a frame.

usage: stage_cost.py MODEL
"""

import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from measuring import frames_per_second, goal, median_microseconds, show
from speed_table.by_hand import ByHand

import _kernhost
import kernhost as kh

KERNEL = "__global__ void touch(unsigned char* a, int b, int c, int d) { if (b < 0) *a = c + d; }"
EMPTY_STAGE = "import kernhost as kh\n@kh.stage(static=True)\ndef empty(frame): pass\n"
PLAIN_STAGE = f"""
import kernhost as kh
kernels = kh.SourceModule("{KERNEL}")

@kh.stage
def plain(frame: kh.Frame, amount: int = 1) -> None:
    kernels.touch(frame.planes[0], frame.width, frame.height, amount, threads=32)
"""


def empty_static_stage(folder: Path, model: str) -> bool:
    """One frame at a time, with the wait, in two pipelines that take turns."""
    (folder / "empty.py").write_text(EMPTY_STAGE)
    pixels = np.random.default_rng(0).integers(0, 256, (1620, 1920), np.uint8)
    image, calls = kh.Frame.from_numpy(pixels, "nv12").image, []
    # Two copies of each, because two sessions of one model differ a little in speed by themselves.
    for extra in ("", "script: empty.py,") * 2:
        stages = f"script: letterbox, {extra} model: {Path(model).resolve()}, script: detect"
        (folder / "p.yaml").write_text(f"stages: [{stages}]")
        rig = _kernhost.Rig(str(folder / "p.yaml"), None, [], [], True)
        calls.append(partial(rig.run, [(image, "", 0, 0.0, {})]))
    times = median_microseconds(*calls, rounds=500)
    without, with_stage = statistics.mean(times[::2]), statistics.mean(times[1::2])
    show("a frame of the detection pipeline", without, "us")
    show("the same with an empty static stage", with_stage, "us")
    percent = 100 * (with_stage / without - 1)
    return goal("percent added (goal: under 1)", percent, percent < 1)


def bare_launch(folder: Path) -> float:
    by_hand, arrays = ByHand(folder), torch.zeros((3, 32), device="cuda")
    bursts = [by_hand.seconds("launch_many", *arrays, 500) for _ in range(41)]
    return 1e6 * statistics.median(bursts) / 500


def plain_stage(folder: Path) -> bool:
    """From the frame rates of `kernhost run` with 20 and with 60 such stages."""
    (folder / "plain.py").write_text(PLAIN_STAGE)
    frame_times = []
    for count in (20, 60):
        stages = ", ".join(f"{{script: plain.py, name: s{number}}}" for number in range(count))
        (folder / "p.yaml").write_text(f"stages: [{stages}]")
        source = "--source", "scene:width=32,height=32,frames=4000"
        frame_times.append(
            1e6 / frames_per_second(folder / "p.yaml", *source, first=500, last=3500)
        )
    cost, bare = (frame_times[1] - frame_times[0]) / 40, bare_launch(folder)
    show("a bare cuLaunchKernel from C", bare, "us")
    show("a plain Python stage with one launch", cost, "us")
    return goal("times a bare launch (goal: 4 or less)", cost / bare, cost / bare <= 4)


def main(model: str) -> bool:
    print(f"The cost of a stage on {kh.device().name}")
    with tempfile.TemporaryDirectory() as folder:
        return all([empty_static_stage(Path(folder), model), plain_stage(Path(folder))])


if __name__ == "__main__":
    sys.exit(__doc__ if len(sys.argv) != 2 else not main(sys.argv[1]))
