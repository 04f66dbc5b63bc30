"""The built-in pycuda beside the real one, on the same GPU.

usage: pycuda_layer.py PYTHON

PYTHON is an interpreter that can import the real PyCUDA and finds nvcc. Each side measures in a
process of its own, and the two take turns.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np
from measuring import KERNHOST, goal, median_microseconds, show

ADD = "__global__ void add(float* a, float* b, float* c, int n) { if (n < 0) *c = *a + *b; }"
BURST = 500
TURNS = 2
# How many times as fast as the real one.
GOALS = {"a launch": 2, "2 * gpuarray": 2, "a first compile": 4}


def launches() -> list[float]:
    """Microseconds for a launch in each of several bursts, for speed.py."""
    from pycuda import autoprimaryctx, driver, gpuarray  # noqa: F401
    from pycuda.compiler import SourceModule

    add = SourceModule(ADD.replace("if (n < 0) *c =", "if (threadIdx.x == 0) *c +=")).get_function(
        "add"
    )
    a, total = gpuarray.to_gpu(np.ones(32, np.float32)), gpuarray.zeros(32, np.float32)
    n, stream, times = np.int32(32), driver.Stream(), []
    for bursts in range(1, 42):
        started = time.perf_counter()
        for _ in range(BURST):
            add(a, a, total, n, block=(32, 1, 1), grid=(1, 1), stream=stream)
        stream.synchronize()
        times.append(1e6 * (time.perf_counter() - started) / BURST)
        if total.get()[0] != 2 * BURST * bursts:
            raise SystemExit("launches were lost")
    return times[1:]


def measure() -> dict[str, float]:
    """Microseconds, with whichever pycuda this interpreter has."""
    from pycuda import autoprimaryctx, driver, gpuarray
    from pycuda.compiler import SourceModule

    def per_call(call: Callable[[], object]) -> float:
        def burst() -> None:
            for _ in range(BURST):
                call()
            autoprimaryctx.context.synchronize()

        return median_microseconds(burst, rounds=21)[0] / BURST

    def compile_new_source() -> None:
        SourceModule(f"{ADD}\n__device__ long salt = {time.time_ns()};").get_function("add")

    first_in_process = median_microseconds(compile_new_source, rounds=1)[0]
    add = SourceModule(ADD).get_function("add").prepare("PPPi")
    a, n, stream = gpuarray.zeros(32, np.float32), np.int32(32), driver.Stream()
    p, grid, block = a.gpudata, (1, 1), (32, 1, 1)
    return {
        "a launch": per_call(lambda: add(a, a, a, n, block=block, grid=grid, stream=stream)),
        "a launch on the default stream": per_call(lambda: add(a, a, a, n, block=block)),
        "a prepared launch": per_call(
            lambda: add.prepared_async_call(grid, block, stream, p, p, p, 32)
        ),
        "2 * gpuarray": per_call(lambda: 2 * a),
        "a first compile": median_microseconds(compile_new_source, rounds=3)[0],
        "the same, with loading the compiler": first_in_process,
    }


def main() -> int:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    if sys.argv[1] in ("--measure", "--launches"):
        print(json.dumps(measure() if sys.argv[1] == "--measure" else launches()))
        return 0
    pythons = {"ours": [KERNHOST, "--device=cuda", "python"], "PyCUDA": [sys.argv[1]]}
    runs: dict[str, list[dict[str, float]]] = {side: [] for side in pythons}
    for _ in range(TURNS):
        for side, python in pythons.items():
            runs[side].append(json.loads(subprocess.check_output([*python, __file__, "--measure"])))
    met = True
    for name in runs["ours"][0]:
        times = {side: statistics.median(run[name] for run in runs[side]) for side in runs}
        for side, taken in times.items():
            show(f"{name}, {side}", taken, "us")
        if name in GOALS:
            ratio = times["PyCUDA"] / times["ours"]
            met &= goal(
                f"{name}: at least {GOALS[name]} times as fast", ratio, ratio >= GOALS[name]
            )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
