"""From starting a bundle with no model to its first record, beside a bare CUDA C++ program."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from bare_program import KERNEL, build_bare_program
from measuring import KERNHOST, goal, show

ROUNDS = 15
STAGE = f"""
import kernhost as kh
kernels = kh.SourceModule({KERNEL!r})

@kh.stage(static=True)
def answer(frame):
    kernels.answer(frame.array("report.answer", 1, "int32"), threads=1)
"""


def milliseconds_to_result(command: Sequence[str | Path]) -> float:
    env = os.environ | {"KERNHOST_NVRTC": "/out/of/reach", "KERNHOST_SITE": ""}
    started = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as child:
        assert child.stdout is not None
        line = child.stdout.readline()
        elapsed = time.perf_counter() - started
    if json.loads(line)["meta"]["answer"] != 42:
        raise SystemExit(f"{command[0]} gave {line!r}")
    return elapsed * 1e3


def main(folder: Path) -> bool:
    (folder / "answer.py").write_text(STAGE)
    bundle = [KERNHOST, "--device", "cuda", "bundle", "answer.py", "-o", "app"]
    subprocess.run(bundle, cwd=folder, check=True)
    source = "scene:frames=1,width=64,height=64"
    commands: dict[str, Sequence[str | Path]] = {
        "a bare CUDA C++ program": [build_bare_program(folder)],
        "the bundle": [folder / "app", "--quiet", "--source", source, "--out", "-"],
    }
    # They take turns, and the first round unpacks.
    rounds = [list(map(milliseconds_to_result, commands.values())) for _ in range(ROUNDS + 1)][1:]
    bare, bundled = (statistics.median(times) for times in zip(*rounds, strict=True))
    for name, median in zip(commands, (bare, bundled), strict=True):
        show(name, median, "ms")
    return goal("times the bare program (goal: 1.3 or less)", bundled / bare, bundled <= 1.3 * bare)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch)))
