"""Many sources in one pipeline."""

import collections

import numpy as np
import pytest

from references import ROOT

SIZES = [(320, 240, 12), (640, 360, 7), (200, 300, 12), (97, 131, 3), (480, 480, 12)]
NOTING = """
    import time
    import kernhost as kh

    @kh.stage(batch=True)
    def noting(batch, amount: int = 0):
        time.sleep(0.005)  # So that every source has a frame waiting.
        for frame in batch:
            frame.meta.update(batch=[each.source for each in batch], amount=amount)
"""
DETECTOR = f"script: letterbox, model: {ROOT}/models/shapes.onnx, script: detect"


def sources(sizes=SIZES):
    for seed, (width, height, frames) in enumerate(sizes):
        yield from ["--source", f"scene:width={width},height={height},frames={frames},seed={seed}"]


def by_source(records):
    grouped = collections.defaultdict(list)
    for record in records:
        assert record["frame"] == len(grouped[record["source"]])
        grouped[record["source"]].append(record)
    return grouped


def largest_batch(records):
    return max(len(each["meta"]["batch"]) for each in records)


@pytest.mark.parametrize(
    "stages",
    [DETECTOR, f"{{every: 3, stages: [{DETECTOR}]}}, script: track"],
    ids=["detect", "track"],
)
def test_batches_of_mixed_sizes_give_what_single_frames_give(run, write, stages):
    write("noting.py", NOTING)
    exact = stages.replace("model: ", "{precision: fp32, model: ").replace(".onnx", ".onnx}")
    write("one.yaml", f"stages: [script: noting.py, {exact}]\nbatching: {{size: 1}}")
    write("many.yaml", f"stages: [script: noting.py, {exact}]")
    alone, together = (run(name, *sources()).records for name in ("one.yaml", "many.yaml"))
    assert largest_batch(alone) == 1
    assert largest_batch(together) > 1
    assert all(len(set(each["meta"]["batch"])) == len(each["meta"]["batch"]) for each in together)

    expected, found = by_source(alone), by_source(together)
    assert sorted(map(len, found.values())) == sorted(size[2] for size in SIZES)
    assert sum(len(each["detections"]) for each in together) > 20
    for source, records in found.items():
        for record, wanted in zip(records, expected[source], strict=True):
            assert record.get("skipped") == wanted.get("skipped")
            assert record["detections"] == [
                each | {key: pytest.approx(each[key], abs=0.01) for key in ("box", "score")}
                for each in wanted["detections"]
            ]


def test_sources_with_different_params_keep_apart(command, write):
    write("noting.py", NOTING)
    listed = ", ".join(
        f"{{uri: 'scene:width=16,height=16,frames=9', name: n{number % 2}{number}, "
        f"params: {{noting: {{amount: {number % 2}}}}}}}"
        for number in range(4)
    )
    write("p.yaml", f"sources: [{listed}]\nstages: [script: noting.py]")
    records = command("run", "p.yaml", "--out", "-").records
    assert largest_batch(records) == 2
    for record in records:
        assert {name[1] for name in record["meta"]["batch"]} == {str(record["meta"]["amount"])}


def test_state_stays_with_its_source_in_any_company(run, write):
    write("noting.py", NOTING)
    write("count.py", """
        import numpy as np
        import kernhost as kh

        kernels = kh.SourceModule("__global__ void add(int* total, int step) { *total += step; }")

        @kh.stage(static=True)
        def count(frame):
            total = frame.state.array("total", 1, np.int32)
            kernels.add(total, frame.width, grid=1, block=1)
            frame.report("total", total)
    """)  # fmt: skip
    write("p.yaml", "stages: [script: noting.py, script: count.py]\nbatching: {size: 8, lanes: 3}")
    records = run("p.yaml", *sources([(16 + at, 16, 5 + 2 * at) for at in range(11)])).records
    assert len(by_source(records)) == 11
    assert largest_batch(records) > 2
    assert all(each["meta"]["total"] == each["width"] * (each["frame"] + 1) for each in records)


@pytest.mark.parametrize("size", [1, 4])
def test_no_source_starves(command, write, size):
    write("noting.py", NOTING)
    write("p.yaml", f"stages: [script: noting.py]\nbatching: {{size: {size}}}")
    records = command("run", "p.yaml", *sources([(16, 16, 30)] * 6), "--out", "-").records
    first_to_end = next(at for at, each in enumerate(records) if each["frame"] == 29)
    assert np.min([len(each) for each in by_source(records[:first_to_end]).values()]) >= 15


def test_a_condition_is_decided_for_each_frame(command, write):
    write("noting.py", NOTING)
    write(
        "wide.py",
        "import kernhost as kh\n@kh.stage\ndef wide(frame): frame['wide'] = [frame.width > 16]",
    )
    write("p.yaml", "stages: [script: wide.py, {when: wide, stages: [script: noting.py]}]")
    records = command("run", "p.yaml", *sources([(16, 16, 5), (32, 16, 5)]), "--out", "-").records
    assert len(records) == 10
    assert all(("skipped" in each) == (each["width"] == 16) for each in records)


def test_wrong_batching_gets_its_line(command, write):
    write("p.yaml", "stages: []\nbatching:\n  size: 0")
    assert "p.yaml:3: 'size' must be from 1 to 256" in command("check", "p.yaml", status=2).stderr
