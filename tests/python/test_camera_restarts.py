"""What a live source's records show after its worker, or its whole run, has started again."""

import os
import signal
from datetime import datetime

import pytest

from running import CAMERA, tagging

pytestmark = pytest.mark.usefixtures("gstreamer")

# An object stays for five frames, and then another of a new class appears somewhere else.
VISITORS = """
    import kernhost as kh

    @kh.stage
    def visitors(frame):
        visit = frame.index // 5
        left = visit % 4 * 8
        frame.set_detections([[left, 0, left + 7, 7]], [0.9], [visit])
"""


def restarts(records):
    return [each["frame"] for each in records if each.get("restart")]


def assert_time_follows_the_clock(records):
    def clock(record):
        return datetime.fromisoformat(record["timestamp"]).timestamp()

    for frame in restarts(records):
        before, after = records[frame - 1], records[frame]
        assert after["time"] - before["time"] == pytest.approx(
            clock(after) - clock(before), abs=0.05
        )


def assert_each_id_is_one_object(records):
    objects = {
        (each["track_id"], each["class_id"]) for record in records for each in record["detections"]
    }
    assert len(objects) == len(dict(objects)) > 4


@pytest.fixture
def pipeline(write):
    write("visitors.py", VISITORS)
    write("s.py", tagging("a"))
    write("p.yaml", "stages: [script: visitors.py, script: track, script: s.py]")


def test_a_new_worker_restores_the_state_and_marks_the_break(pipeline, start, device):
    run = start("p.yaml", *CAMERA, device=device)
    run.wait_for_frames(60)
    os.kill(run.workers[0], signal.SIGKILL)
    run.wait(lambda: restarts(run.records), "the new worker's first record")
    run.wait_for_frames(20)
    records = run.stop()
    (first,) = restarts(records)
    assert 1 < records[first]["meta"]["count"] <= first + 1
    assert_time_follows_the_clock(records)
    assert_each_id_is_one_object(records)


@pytest.mark.parametrize("change", ["none", "script", "cache"])
def test_a_later_run_goes_on_from_the_records_that_it_appends_to(
    pipeline, start, write, tmp_path, change
):
    first = start("p.yaml", *CAMERA, "--max-frames", 22)
    assert first.process.wait(120) == 0, first.log
    earlier = first.records
    if change == "script":
        write("s.py", tagging("b"))
    # With another output beside it, the run has no checkpoint, as if the cache had been emptied.
    more = ["--out", "other.jsonl"] * (change == "cache")
    second = start("p.yaml", *CAMERA, "--max-frames", 22, *more, keeps_records=True)
    assert second.process.wait(120) == 0, second.log
    records = second.records
    assert records[:22] == earlier
    assert [each["frame"] for each in records] == list(range(44))
    assert restarts(records) == [22]
    assert records[-1]["meta"]["count"] == (44 if change == "none" else 22)
    assert_time_follows_the_clock(records)
    assert_each_id_is_one_object(records)


def test_an_entry_that_cannot_be_saved_does_not_take_the_others_with_it(start, write):
    write("s.py", tagging("a", "frame.state.setdefault('log', open(os.devnull))"))
    run = start("s.py", *CAMERA)
    run.wait_for_log("cannot be saved for a restart: 'log'")
    run.wait_for_frames(30)
    os.kill(run.workers[0], signal.SIGKILL)
    run.wait(lambda: restarts(run.records), "the new worker's first record")
    records = run.stop()
    assert records[restarts(records)[0]]["meta"]["count"] > 1


def test_a_run_that_loses_records_ends_with_status_1(command, write):
    write("s.py", tagging("a"))
    words = ["run", "s.py", *CAMERA, "--max-frames", 5, "--out", "/dev/full"]
    assert "/dev/full: lost 5 frames" in command(*words, status=1).stderr
