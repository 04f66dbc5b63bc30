"""A checked launch with three arrays and a number, in bursts that end with a wait."""

import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import kernhost as kh

from .by_hand import ByHand
from .rows import OURS, Contender, Figure, Row, Setting, require, timed

BURST = 500
SOURCE = """
extern "C" __global__ void accumulate(const float* a, const float* b, float* sum, int count) {
    if (threadIdx.x < count) sum[threadIdx.x] += a[threadIdx.x] + b[threadIdx.x];
}
"""
C = "C's cuLaunchKernel"

# Each of these returns a burst that ends with a wait. Its loop is inline, to time nothing else.


def with_kernhost() -> Contender:
    kernels, stream = kh.SourceModule(SOURCE), kh.Stream()
    a, b, total = kh.full(32, 1), kh.full(32, 2), kh.zeros(32)

    def burst() -> None:
        for _ in range(BURST):
            kernels.accumulate(a, b, total, 32, grid=1, block=32, stream=stream)
        stream.synchronize()

    return checked(lambda: timed(burst)[0], lambda: float(total.numpy()[31]))


def with_cupy(ones: Tensor, total: Tensor) -> Callable[[], None]:
    import cupy

    kernel, stream = cupy.RawKernel(SOURCE, "accumulate"), cupy.cuda.Stream(non_blocking=True)
    a, b, sums, count = *map(cupy.asarray, (ones[0], ones[1], total)), np.int32(32)

    def burst() -> None:
        with stream:
            for _ in range(BURST):
                kernel((1,), (32,), (a, b, sums, count))
        stream.synchronize()

    return burst


def with_cuda_core(ones: Tensor, total: Tensor) -> Callable[[], None]:
    from cuda import core

    device = core.Device()
    device.set_current()
    program = core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{device.arch}"))
    kernel, stream = program.compile("cubin").get_kernel("accumulate"), device.create_stream()
    a, b, sums = (each.data_ptr() for each in (ones[0], ones[1], total))
    shape, count, launch = core.LaunchConfig(grid=1, block=32), np.int32(32), core.launch

    def burst() -> None:
        for _ in range(BURST):
            launch(stream, shape, kernel, a, b, sums, count)
        stream.sync()

    return burst


def checked(burst: Callable[[], float], read_total: Callable[[], float]) -> Contender:
    def contender(_: int) -> float:
        before, seconds = read_total(), burst()
        require(read_total() - before == 3 * BURST, "launches were lost")
        return seconds

    return contender


def measure(setting: Setting) -> Iterator[Row]:
    row, by_hand = Row("A checked launch, 4 arguments", "us"), ByHand(setting.scratch)
    ones = torch.tensor([[1.0] * 32, [2.0] * 32], device="cuda")
    total = torch.zeros(32, device="cuda")

    def on_torch_arrays(burst: Callable[[], None]) -> Contender:
        return checked(lambda: timed(burst)[0], lambda: float(total[31]))

    contenders = {
        OURS: with_kernhost(),
        C: checked(
            lambda: by_hand.seconds("launch_many", *ones, total, BURST), lambda: float(total[31])
        ),
    }
    for name, make in [("cuda.core", with_cuda_core), ("CuPy", with_cupy)]:
        with row.peer(name):
            contender = on_torch_arrays(make(ones, total))
            contender(0)
            contenders[name] = contender
    row.race(contenders, rounds=100, scale=1e6 / BURST, turns=50)

    with row.peer("PyCUDA"):
        if setting.other_python is None:
            raise ImportError("--python names no interpreter")
        script = Path(__file__).parents[1] / "pycuda_layer.py"
        output = subprocess.check_output([setting.other_python, script, "--launches"])
        row.figures["PyCUDA"] = Figure.of(json.loads(output))
    row.at_most(1.15, C)
    for name in ("cuda.core", "CuPy", "PyCUDA"):
        row.at_most(1, name)
    yield row
