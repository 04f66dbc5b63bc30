"""The host's own memory for one 1080p camera: the supervisor and the worker, with no model.

usage: host_memory.py VIDEO DEVICE      The video is 1080p, and is played as a camera.

On a GPU, what a bare CUDA program holds is taken off as the driver's. Pictures are mapped and
decoded in software there, so that they count, as they do on a Jetson.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bare_program import build_bare_program
from measuring import goal, memory_of, running, show

FRAMES = 300
HEAD = """
import kernhost as kh

@kh.stage(static=True)
def head(frame):
    frame.array("output0", (84, 8400), "float32")
"""
PIPELINE = "stages: [script: letterbox, script: head.py, script: detect]"


def drivers_megabytes(folder: Path) -> float:
    program = build_bare_program(folder)
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bare:
        assert bare.stdout is not None
        bare.stdout.readline()
        return memory_of(bare.pid, "cpu")[0]


def main(folder: Path, video: str, device: str) -> bool:
    (folder / "head.py").write_text(HEAD)
    (folder / "pipeline.yaml").write_text(PIPELINE)
    os.environ.update(KERNHOST_MEMORY="mapped", KERNHOST_DECODER="software")
    words = [str(folder / "pipeline.yaml"), "--source", video, "--loop", "--realtime"]
    for frames in (1, FRAMES):  # The first run fills the cache, so the second compiles nothing.
        with running(*words, device=device) as (supervisor, records):
            taken = zip(range(frames), records, strict=False)
            most = max(memory_of(supervisor, "cpu")[0] for at, _ in taken if at % 10 == 0)
    driver = drivers_megabytes(folder) if device == "cuda" else 0
    show("most resident in both processes", most, "MB")
    show("of which the driver's", driver, "MB")
    return goal("the host's own, in MB (goal: 200 or less)", most - driver, most - driver <= 200)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch), *sys.argv[1:]))
