"""The tracker across dropped frames, outages and reloads."""

import itertools

import numpy as np
import pytest

import _kernhost
import kernhost as kh
from heads import blank
from running import CAMERA, ENDLESS

pytestmark = pytest.mark.usefixtures("device")

GIVEN = """
    import kernhost as kh

    @kh.stage
    def given(frame):
        frame.set_detections(frame["box"].numpy(), [0.9], [0])
"""


@pytest.fixture
def ids_at(write):
    """The ids of one box, 40 pixels wide, that is at `lefts` in frames with these times."""
    write("given.py", GIVEN)
    pipeline = write("p.yaml", "stages: [script: given.py, script: track]")
    picture = kh.Frame.from_numpy(blank((8, 8))).image

    def ids_at(times, lefts):
        rig, ids = _kernhost.Rig(str(pipeline), None, [], [], True), []
        for index, (time, left) in enumerate(zip(times, lefts, strict=True)):
            box = kh.to_device([left, 100, left + 40, 180], np.float32)
            handle = rig.run([(picture, "camera", index, time, {"box": box})])
            count = handle.find(0, "detections.count").item()
            ids += handle.find(0, "detections.track_id").numpy()[:count].tolist() or [None]
        return ids

    return ids_at


# The source states 25 frames a second, whatever its times say.
@pytest.mark.parametrize("interval", [1 / 25, 1 / 30, 1 / 5, 1 / 120, 40])
def test_a_moving_object_keeps_its_id_when_frames_are_dropped(ids_at, interval):
    frames = np.r_[0:20, 33:40, 41:45, 70:75]
    assert set(ids_at(np.round(frames * interval, 3), 5.0 * frames)) == {1}


def test_it_keeps_its_id_when_the_rate_changes_and_changes_back(ids_at):
    frames = np.cumsum([0] + [1] * 15 + [10] * 8 + [1] * 10 + [14, 1, 1, 14, 14, 1, 14, 14, 14, 1])
    assert set(ids_at(frames / 25, 5.0 * frames)) == {1}


def test_it_keeps_its_id_at_a_variable_rate(ids_at):
    frames = np.cumsum([0, 1, 1, 1, 1, *np.random.default_rng(0).uniform(0.3, 9, 40)])
    assert set(ids_at(frames / 25, 5.0 * frames)) == {1}


@pytest.mark.parametrize(("missing", "ids"), [(30, [1, 1]), (31, [None, 2]), (1e7, [None, 2])])
def test_an_outage_longer_than_the_buffer_ends_the_tracks(ids_at, missing, ids):
    frames = np.array([0, 1, 2, 3, 4 + missing, 5 + missing])
    assert ids_at(frames / 25, [50] * 6) == [1] * 4 + ids


@pytest.mark.parametrize(
    "times",
    [
        [7.0],
        [3.0, 2.0, 1.0, 1.0],
        [np.nan, np.inf, 0.0],
        np.cumsum([0.001, 0.001, 0.001, 0.157] * 6),
    ],
    ids=["standing", "backwards", "not numbers", "bursts"],
)
def test_frames_are_counted_when_their_times_tell_nothing(ids_at, times):
    assert set(ids_at(itertools.islice(itertools.cycle(times), 24), 8.0 * np.arange(24))) == {1}


def test_new_tracks_are_numbered_above_the_sources_last_id(write):
    write("given.py", GIVEN + "        if frame.index == 0: frame.last_track_id[0] = 41\n")
    runner = kh.testing.Runner(write("p.yaml", "stages: [script: given.py, script: track]"))
    result = runner.run(blank((8, 8)), {"box": [0, 0, 5, 5]})
    assert result.detections[0]["track_id"] == 42


def test_no_reload_makes_an_id_come_twice(start, write, device):
    write("one.py", """
        import kernhost as kh

        @kh.stage
        def one(frame, version: int):
            frame.set_detections([[0, 0, 9, 9]], [0.9], [0])
            frame.meta["version"] = version
    """)  # fmt: skip
    trackers = ["script: track", "{script: track, name: renamed}", "", "script: track"]
    running = None
    for version, tracker in enumerate(trackers):
        write("p.yaml", f"stages: [{{script: one.py, params: {{version: {version}}}}}, {tracker}]")
        running = running or start("p.yaml", *ENDLESS, device=device)
        running.wait_for_meta(version=version)
    seen = {(r["meta"]["version"], r["detections"][0].get("track_id")) for r in running.stop()}
    assert seen == {(0, 1), (1, 2), (2, None), (3, 3)}


@pytest.mark.usefixtures("gstreamer")
def test_a_cameras_ids_go_on_after_its_worker_dies(run, write):
    write("jumps.py", """
        import os, pathlib, kernhost as kh

        @kh.stage
        def jumps(frame):
            died = pathlib.Path("died")
            if frame.index >= 8 and not died.exists():
                died.touch()
                os._exit(1)
            # Something new comes every two frames.
            left, kind = frame.index // 2 * 100, int(died.exists())
            frame.set_detections([[left, 0, left + 9, 9]], [0.9], [kind])
    """)  # fmt: skip
    write("p.yaml", "stages: [script: jumps.py, script: track]")
    records = run("p.yaml", *CAMERA, "--max-frames", "20").records
    found = [each for record in records for each in record["detections"]]
    before, after = ([d["track_id"] for d in found if d["class_id"] == kind] for kind in (0, 1))
    assert min(after) > max(before) > 1
