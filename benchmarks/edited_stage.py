"""A stage whose versions can be told apart in the records."""

from pathlib import Path

_STAGE = """
import time
import numpy as np
import kernhost as kh

began = time.perf_counter()
kernels = kh.SourceModule(r'''
__global__ void mark(int* out, int* frames, int tag) {{ *out = tag; ++*frames; {code} }}
''')
compile_seconds = time.perf_counter() - began

@kh.stage(static=True)
def mark(frame):
    frames = frame.state.array("frames", 1, np.int32)
    kernels.mark(frame.array("report.tag", 1, np.int32), frames, {tag}, grid=1, block=1)
    frame.report("frames", frames)
    frame.report("compile_seconds", [compile_seconds])
    {python}
"""
# As `code` and `python`: a kernel and a script that do not compile, and an exception.
MISTAKES = [("missing;", ""), ("", "def broken(:"), ("", "1 / 0")]


def save_stage(folder: Path, tag: int, code: str = "", python: str = "") -> None:
    (folder / "mark.py").write_text(_STAGE.format(tag=tag, code=code, python=python))
