"""Static stages: recorded once, replayed without Python, and equal to direct execution."""

import logging
import re

import cv2
import numpy as np
import pytest

import kernhost as kh
from references import SHAPES, noise

pytestmark = pytest.mark.usefixtures("device")

SOURCE = r"""
#include <kernhost/image.cuh>
__global__ void add(unsigned char* plane, int pitch, int width, int height, int amount) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) plane[y * pitch + x] += amount;
}
__global__ void corner(kh::Image image, int* out) {
    *out = image.rgb(image.width - 1, image.height - 1).x;
}
__global__ void increment(int* value) { *value += 1; }
"""


@pytest.fixture
def kernels(device):
    return kh.SourceModule(SOURCE)


def test_later_frames_replay_on_their_own_memory(kernels):
    calls = []

    @kh.stage(static=True)
    def lower_half(frame, amount: int):
        calls.append(frame.width)
        half = frame.planes[0][frame.height // 2 :]
        kernels.add(half, half.strides[0], *half.shape[::-1], amount, threads=half.shape[::-1])

    runner = kh.testing.Runner(lower_half, {"amount": 3}, check_replay=False)
    pictures = [noise(8, width, 0, seed) for seed, width in enumerate([10, 10, 70, 10, 70])]
    results = [runner.run(picture) for picture in pictures]
    for picture, result in zip(pictures, results, strict=True):
        picture[4:] += 3
        np.testing.assert_array_equal(result.planes[0], picture)
    assert calls == [10, 70]


def test_a_stage_that_reads_no_size_is_recorded_once(kernels):
    @kh.stage(static=True)
    def last_pixel(frame):
        kernels.corner(frame.image, frame.array("corner", 1, "int32"), threads=1)

    runner = kh.testing.Runner(last_pixel)
    for side in range(1, 20):
        picture = noise(side, 2 * side, side % 2 * 3, side)
        assert runner.run(picture)["corner"] == np.ravel(picture[-1, -1])[0]
    assert runner.recordings == 1


def test_temporaries_start_afresh_and_state_lasts_for_each_source(kernels):
    @kh.stage(static=True)
    def counters(frame):
        for name, array in {
            "zeros": kh.zeros(1, "int32"),
            "uploaded": kh.to_device([10], "int32"),
            "state": frame.state.array("count", 1, "int32", fill=100),
        }.items():
            kernels.increment(array, threads=1)
            frame.report(name, array)

    runner = kh.testing.Runner(counters)
    metas = [runner.run(noise(2, 2), source=source).meta for source in "aabab"]
    assert metas == [{"zeros": 1, "uploaded": 11, "state": n} for n in (101, 102, 101, 103, 102)]
    assert runner.recordings == 2


def test_state_starts_again_whenever_its_shape_changes(kernels):
    @kh.stage(static=True)
    def count(frame):
        counter = frame.state.array("count", frame.width, "int32")
        kernels.increment(counter, threads=1)

    runner = kh.testing.Runner(count)
    states = [runner.run(noise(2, width)).state["count"]["count"] for width in (2, 2, 3, 2, 2)]
    assert [(len(each), each[0]) for each in states] == [(2, 1), (2, 2), (3, 1), (2, 1), (2, 2)]


def test_the_runner_catches_a_difference_that_the_host_cannot_see(kernels):
    hidden = logging.Logger("unwatched", level=1)

    @kh.stage(static=True)
    def drifting(frame):
        plane = frame.planes[0]
        kernels.add(plane, plane.strides[0], 1, 1, hidden.level, threads=1)

    runner = kh.testing.Runner(drifting)
    runner.run(noise(2, 2, 0))
    hidden.level = 2
    with pytest.raises(AssertionError, match=r"frame 1, replay and direct .* planes\[0\]"):
        runner.run(noise(2, 2, 0))


@pytest.mark.parametrize(
    ("freezes", "words"),
    [
        (lambda frame: frame.index, "read frame.index"),
        (lambda frame: frame.time, "read frame.time"),
        (lambda frame: frame.frame_rate, "read frame.frame_rate"),
        (lambda frame: frame.meta, "use frame.meta"),
        (lambda frame: frame.state.update(a=1), "change frame.state"),
        (lambda frame: frame.state.__setitem__("a", 1), "change frame.state"),
        (lambda frame: frame.planes[0].numpy(), "read an array's values"),
        (lambda frame: frame.planes[0].ptr, "take an array's address"),
        (lambda frame: frame.planes[0].__dlpack__(), "hand an array to another library"),
        (lambda frame: frame.stream.handle, "hand its stream"),
        (lambda frame: len(frame.new_detections()), "read an array's values"),
    ],
)
def test_what_would_freeze_raises_and_says_why(freezes, words):
    with pytest.raises(kh.Error, match=f"static stage may not {words}.*runs once") as raised:
        kh.testing.Runner(kh.stage(static=True)(freezes)).run(noise(2, 2))
    assert f"test_replay.py:{freezes.__code__.co_firstlineno}:" in str(raised.value)


def counts(finished):
    return {name: int(n) for name, n in re.findall(r"(\w[\w ]*): (\d+)(?=,|\n)", finished.stderr)}


def test_steady_state_calls_no_python_and_allocates_nothing(run):
    short, long = (
        counts(run("detect", "--verbose", "--source", f"scene:frames={n}")) for n in (40, 240)
    )
    assert (long["stage calls"], long["recordings"], long["replays"]) == (6, 2, 238)
    # The queues between threads may fill a little further in the longer run, but no more.
    assert long["device allocations"] <= short["device allocations"] + 16


def test_replay_equals_direct_execution_over_1000_picture_sizes(run, write, tmp_path):
    (tmp_path / "in").mkdir()
    for index in range(1000):
        picture, _ = kh.testing.scene(index, width=64 + index % 40 * 3, height=48 + index // 40 * 3)
        cv2.imwrite(tmp_path / "in" / f"{index}.bmp", picture[..., ::-1])
    write("edge.py", """
        import kernhost as kh

        @kh.stage(static=True)
        def edge(frame):
            frame["copy"] = frame.planes[0][::-1]
            frame.planes[0][...] = frame["copy"]
            frame.report("corner", frame.planes[0][0, 0])
    """)  # fmt: skip

    write(
        "p.yaml", f"stages: [script: letterbox, model: {SHAPES}, script: detect, script: edge.py]"
    )

    replayed = run("p.yaml", "--source", "in", "--out", "replayed/").records
    direct = run("p.yaml", "--source", "in", "--out", "direct/", "--no-replay").records
    assert len({(each["width"], each["height"]) for each in replayed}) == 1000
    assert sum(len(each["detections"]) for each in replayed) > 2000
    assert replayed == direct
    for index in range(1000):
        one, other = (tmp_path / folder / f"{index}.png" for folder in ("replayed", "direct"))
        assert one.read_bytes() == other.read_bytes()


def test_a_stages_frames_never_overlap_across_lanes(run, write):
    write("count.py", '''
        import kernhost as kh

        kernels = kh.SourceModule("""
        __device__ volatile int seen;
        __global__ void count(int* out, int spins) {
            int before = seen;
            float busy = before;
            for (int i = 0; i < spins; ++i) busy = busy * 0.5f + 1;
            *out = seen = before + (busy > -1);
        }""")

        @kh.stage(static=True)
        def count(frame):
            kernels.count(frame.array("report.seen", 1, "int32"), 500_000, threads=1)
    ''')  # fmt: skip
    records = run("count.py", "--source", "scene:frames=40,width=32,height=32").records
    assert [each["meta"]["seen"] for each in records] == list(range(1, 41))
