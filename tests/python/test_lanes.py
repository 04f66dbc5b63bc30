"""Which work waits for the lane before it, as the stand-in driver sees it."""

import re

import pytest

from bundles import old_nvrtc

STAGE = """
    import ctypes
    import numpy as np
    import kernhost as kh

    kernels = kh.SourceModule('''
        struct Box { float* values; long long count; };
        __global__ void add(float* to, const float* from) { *to += *from; }
        __global__ void by_value(Box box) { box.values[0] += 1; }
        __global__ void by_number(unsigned long long address) { *(float*)address += 1; }
        __global__ void by_table(const Box* boxes) { boxes->values[0] += 1; }
    ''')
    counting = kh.SourceModule("__device__ int n; __global__ void count(float* to) { *to = ++n; }")
    shared = kh.zeros(1)
    address = shared.ptr
    box = np.array([address, 1], np.uint64)
    table = kh.to_device(box)

    @kh.stage(static=True)
    def stage(frame):
        own = frame.array("report.own", 1, np.float32)
        %s
"""


@pytest.fixture
def steps(command, stand_in_gpu):
    """Runs a pipeline, and gives what its last batch did: graph launches, and waits for a lane."""

    def steps(*arguments, env=None):
        env = stand_in_gpu.env() | {"KERNHOST_NVRTC": old_nvrtc("12.6")} | (env or {})
        command("run", *arguments, "--source", "scene:frames=8,width=64,height=64", env=env)
        lanes = {stream for stream, _ in stand_in_gpu.calls("graph")}
        assert len(lanes) == 2
        seen = [
            (kind, words[0])
            for kind, *words in stand_in_gpu.all_calls()
            if kind == "graph" or (kind == "wait" and set(words) == lanes)
        ]
        last = []
        while seen and (not last or seen[-1][1] == last[-1][1]):
            last.append(seen.pop())
        return re.sub("(wait )+", "wait ", " ".join(kind for kind, _ in reversed(last)))

    return steps


@pytest.mark.parametrize(
    ("body", "waits"),
    [
        ("kernels.add(own, shared, threads=1); frame.planes[0][...] = 0", False),
        ("kernels.add(kh.zeros(1), kh.to_device([1], np.float32), threads=1)", False),
        ("kernels.add(shared, own, threads=1)", True),
        ("kernels.add(frame.state.array('total', 1, np.float32), own, threads=1)", True),
        ("counting.count(own, threads=1)", True),
        ("kernels.add(ctypes.c_void_p(address), own, threads=1)", True),
        ("kernels.by_value(box, threads=1)", True),
        ("kernels.by_number(address, threads=1)", True),
        ("kernels.by_table(table, threads=1)", True),
        ("kernels.by_table(kh.to_device(box), threads=1)", True),
    ],
)
def test_only_a_stage_with_state_waits_for_the_lane_before(steps, write, body, waits):
    assert steps(write("s.py", STAGE % body)) == ("wait graph" if waits else "graph")
