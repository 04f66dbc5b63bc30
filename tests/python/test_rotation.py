"""Outputs in numbered segments, and mistakes in options."""

# ruff: noqa: F811 - tests take the imported fixtures by name.

import json
import os
import signal

import cv2
import pytest

from copy_runs import copy_to, launch, records_in, scene  # noqa: F401
from servers import wait_until


def frames_in(video):
    capture = cv2.VideoCapture(str(video))
    times = []
    while capture.grab():
        times.append(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
    assert times == pytest.approx([index / 25 for index in range(len(times))])
    return len(times)


def test_records_rotate_by_size_into_whole_lines(copy_to, tmp_path):
    done = copy_to(scene(100), "log/out.jsonl?rotate=1kB", "-")
    files = sorted((tmp_path / "log").iterdir())
    assert files[0].name == "out-000001.jsonl"
    assert [record for file in files for record in records_in(file)] == done.records
    assert all(800 < file.stat().st_size <= 1000 for file in files[:-1])


def test_records_and_video_rotate_by_the_sources_time(command, write, tmp_path):
    outputs = ["out.jsonl?rotate=0.4s,1GB", "out.mp4?rotate=400ms"]
    pipeline = {"sources": [scene(35)], "stages": [], "draw": False, "outputs": outputs}
    command("run", write("job/p.yaml", json.dumps(pipeline)))
    folder = tmp_path / "job"
    assert [len(records_in(file)) for file in sorted(folder.glob("*.jsonl"))] == [10, 10, 10, 5]
    assert [frames_in(file) for file in sorted(folder.glob("*.mp4"))] == [10, 10, 10, 5]


def test_video_rotates_by_size_for_each_source(copy_to, tmp_path):
    copy_to(["scene:frames=30", "scene:frames=20"], "out.mp4?rotate=20kB")
    for frames in (30, 20):
        files = sorted(tmp_path.glob(f"out-scene_frames_{frames}-*.mp4"))
        assert len(files) > 1
        assert sum(map(frames_in, files)) == frames
        assert all(file.stat().st_size > 20_000 for file in files[:-1])


@pytest.mark.parametrize("ending", ["jsonl", "mp4"])
def test_only_its_own_segments_are_deleted_across_runs(copy_to, write, tmp_path, ending):
    def numbers():
        return sorted(int(file.stem[4:]) for file in tmp_path.glob(f"out-0*.{ending}"))

    target = f"out.{ending}?rotate=200ms&keep=3"
    foreign = [write(f"{name}.{ending}", "not ours") for name in ("out", "out-000002", "out-1")]
    copy_to(scene(25), target)
    assert numbers() == [2, 5, 6, 7]

    foreign.append(write(f"out-000005.{ending}", "not ours"))
    with (tmp_path / f"out-000006.{ending}").open("a") as edited:
        edited.write("a note")
    copy_to(scene(15), target)
    assert numbers() == [2, 5, 6, 8, 9, 10]
    assert {file.read_text() for file in foreign} == {"not ours"}


def test_a_segment_that_is_being_read_is_not_deleted(copy_to, tmp_path):
    copy_to(scene(5), "out.mp4?rotate=1h&keep=1")
    copy_to("out-000001.mp4", "out.mp4?rotate=1h&keep=1")
    assert [frames_in(file) for file in tmp_path.glob("*.mp4")] == [5, 5]


def test_a_name_taken_during_the_run_is_passed_over(launch, write, tmp_path):
    run = launch([scene(9000)], "out.jsonl?rotate=1B&keep=2", options=["--realtime"])
    wait_until(lambda: list(tmp_path.glob("out-*")), "a segment")
    run.send_signal(signal.SIGSTOP)
    os.waitpid(run.pid, os.WUNTRACED)
    number = max(int(file.stem[4:]) for file in tmp_path.glob("out-*")) + 1
    foreign = write(f"out-{number:06}.jsonl", "not ours")
    run.send_signal(signal.SIGCONT)
    wait_until(lambda: any(int(f.stem[4:]) > number + 3 for f in tmp_path.glob("out-*")), "more")
    run.stop()
    assert foreign.read_text() == "not ours"


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("o.jsonl?rotat=1h", "o.jsonl: has no option 'rotat'; did you mean 'rotate'"),
        ("o.jsonl?rotate", "write 'rotate=VALUE'"),
        ("o.jsonl?rotate=10m", "'rotate' must be a size such as 100MB, a time"),
        ("o.mp4?rotate=0s", "'rotate' must be"),
        ("o.mp4?keep=3", "'keep' needs 'rotate'"),
        ("o.mp4?rotate=1h&keep=0", "'keep' must be a whole number, 1 or more"),
        ("o.mp4?rotate=1h&rotate=1GB", "'rotate' is given twice"),
        ("/dev/stdout?format=coco", "is a stream"),
        ("o.json", "add ?format=coco"),
        ("o.json?fromat=coco", "did you mean 'format'"),
        ("o.json?format=cocco", "did you mean 'coco'"),
        ("${BROKER}", "whose scheme is written out"),
        ("mqqt://me:s3cr3t@broker.invalid/t", "did you mean 'mqtt'"),
        ("mqtt://me:s3cr3t@broker.invalid/t?spol=x", "did you mean 'spool'"),
        ("mqtt://broker.invalid/t?password=s3cr3t", "has no option 'password'"),
        ("mqtt://broker.invalid/t?ca=ca.pem", "write mqtts://"),
        ("rtsp://camera.invalid/t?wait=soon", "'wait' must be a time"),
    ],
)
def test_check_explains_a_wrong_output(command, write, target, words):
    pipeline = write("p.yaml", json.dumps({"stages": [], "outputs": [target]}))
    stderr = command("check", pipeline.name, status=2).stderr
    assert words in stderr
    assert "s3cr3t" not in stderr
