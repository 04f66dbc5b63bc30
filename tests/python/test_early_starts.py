"""kh::start_early(): a recorded kernel is set up while the one before it runs, and waits for it."""

import numpy as np
import pytest

import kernhost as kh
from bundles import old_nvrtc

SOURCE = r"""
#include <kernhost/launch.cuh>
__global__ void plain(unsigned* values) { values[threadIdx.x] += 1; }

// Slow enough that a follower which did not wait would read the old values.
__global__ void step(const unsigned* from, unsigned* to, int rounds) {
    kh::start_early();
    unsigned value = from[31 - threadIdx.x];
    for (int round = 0; round < rounds; ++round) value = value * 1664525u + 1013904223u;
    to[threadIdx.x] = value;
}
"""
STAGE = f"""
import kernhost as kh
kernels = kh.SourceModule({SOURCE!r})

@kh.stage(static=True)
def chain(frame):
    a, b = frame.array("a", 32, "uint32"), frame.array("b", 32, "uint32")
    kernels.step(a, b, 1, threads=32)  # It follows nothing.
    kernels.step(b, a, 1, threads=32)
    kernels.plain(a, threads=32)
    kernels.step(a, b, 1, threads=32)
    kernels.step(kh.zeros(32, "uint32"), a, 1, threads=32)  # It follows a fill.
"""


def test_each_kernel_sees_all_the_work_of_the_one_before(device):
    kernels, rounds = kh.SourceModule(SOURCE), 5000

    @kh.stage(static=True)
    def chain(frame):
        a, b = frame.state.array("a", 32, "uint32"), frame.array("report.b", 32, "uint32")
        kernels.plain(a, threads=32)
        for pair in (a, b), (b, a), (a, b):
            kernels.step(*pair, rounds, threads=32)

    def stepped(value):
        for _ in range(rounds):
            value = (value * 1664525 + 1013904223) % 2**32
        return value

    runner, value = kh.testing.Runner(chain), 0
    for _ in range(20):
        value = stepped(stepped(value + 1))
        assert runner.run(np.zeros((2, 2), np.uint8)).meta["b"] == [stepped(value)] * 32


@pytest.mark.parametrize(
    ("architecture", "setting", "overlaps"),
    [(90, {}, 2), (87, {}, 0), (90, {"KERNHOST_CUDA_API": "11.4"}, 0)],
)
def test_only_a_kernel_that_waits_by_itself_may_overlap_another(
    command, write, tmp_path, stand_in_gpu, architecture, setting, overlaps
):
    env = stand_in_gpu.env(architecture) | setting
    env |= {"KERNHOST_NVRTC": old_nvrtc("12.6"), "KERNHOST_CACHE": str(tmp_path / "cache")}
    for runs in 1, 2:  # The second takes its kernels from the cache.
        command("run", write("chain.py", STAGE), "--source", "scene:frames=1", env=env)
        assert len(stand_in_gpu.calls("call")) == runs * overlaps
