"""From starting a process to its first result, with a warm cache and no model."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bare_program import KERNEL, build_bare_program
from measuring import KERNHOST

import kernhost as kh

from .rows import OURS, Contender, Row, Setting, require

BARE, BUNDLE, SCRIPT = "a bare CUDA C++ program", "a bundle", "a PyCUDA script in kernhost"
STAGE = f"""
import kernhost as kh
kernels = kh.SourceModule({KERNEL!r})

@kh.stage(static=True)
def answer(frame):
    kernels.answer(frame.array("report.answer", 1, "int32"), threads=1)
"""
PRINT = """print('{"meta":{"answer":%d}}' % value.get()[0], flush=True)"""
WITH_PYCUDA = f"""
import pycuda.autoinit
from pycuda import compiler, gpuarray
value = gpuarray.empty(1, "int32")
compiler.SourceModule({KERNEL!r}).get_function("answer")(value, block=(1, 1, 1))
{PRINT}
"""
WITH_CUPY = f"""
import cupy
value = cupy.empty(1, "int32")
cupy.RawKernel('extern "C" {KERNEL}', "answer")((1,), (1,), (value,))
{PRINT}
"""


def started(*command: str | Path, **variables: str) -> Contender:
    env = os.environ | {"KERNHOST_SITE": "", "KERNHOST_DEVICE": "cuda"} | variables

    def run_round(_: int) -> float:
        pipe, start = subprocess.PIPE, time.perf_counter()
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env) as child:
            assert child.stdout is not None
            line = child.stdout.readline()
            seconds = time.perf_counter() - start
        require(line and json.loads(line)["meta"]["answer"] == 42, f"{command[0]} gave {line!r}")
        return seconds

    return run_round


def measure(setting: Setting) -> Iterator[Row]:
    script, app = setting.scratch / "answer.py", setting.scratch / "app"
    script.write_text(STAGE)
    target = ["--device", "cuda", "--arch", f"sm_{kh.device().architecture}"]
    subprocess.run([KERNHOST, "--quiet", "bundle", script, *target, "-o", app], check=True)
    options = ["--quiet", "--source", "scene:frames=1,width=64,height=64", "--out", "-"]
    row = Row("Process start to first result", "ms")
    contenders = {
        OURS: started(KERNHOST, "run", script, *options),
        BUNDLE: started(app, *options, KERNHOST_NVRTC="/out/of/reach"),
        SCRIPT: started(KERNHOST, "python", "-c", WITH_PYCUDA),
        BARE: started(build_bare_program(setting.scratch)),
    }
    row.race(contenders, rounds=7, scale=1e3, turns=7)
    for name, code in [("PyCUDA", WITH_PYCUDA), ("CuPy", WITH_CUPY)]:
        with row.peer(name):
            if setting.other_python is None:
                raise ImportError("--python names no interpreter")
            peer = started(setting.other_python, "-c", code)
            row.race({name: peer}, rounds=3, scale=1e3, turns=3)
    row.at_most(1.25, BARE)
    row.at_most(1.3, BARE, ours=BUNDLE)
    yield row
