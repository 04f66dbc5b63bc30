"""Dead outputs beside a live source, which a real RTSP server plays."""

# ruff: noqa: F811 - tests take the imported fixtures by name.

import fcntl
import json
import os
import subprocess

import cv2
import pytest

from brokers import mosquitto  # noqa: F401
from copy_runs import CLIP, launch, records_in  # noqa: F401
from servers import wait_until


@pytest.fixture
def camera(mediamtx):
    return mediamtx(clips={"gate": CLIP}).url("gate")


def test_no_dead_output_holds_up_a_live_source(camera, mediamtx, mosquitto, launch, tmp_path):
    broker, server, file = mosquitto(), mediamtx(), tmp_path / "all.jsonl"
    broker.kill()
    server.kill()
    os.mkfifo(tmp_path / "unopened")
    unread, stdout = os.pipe()
    os.write(stdout, bytes(fcntl.fcntl(stdout, fcntl.F_GETPIPE_SZ)))
    dead = ["-", "unopened", "/dev/full", server.url("seen", "me:s3cr3t")]
    dead.append(broker.url("t?spool=spool&spool_size=1kB&wait=0s", credentials="me:s3cr3t"))

    run = launch([camera], *dead, file, stdout=stdout)
    wait_until(lambda: len(records_in(file)) > 20, "frames")
    run.terminate()
    assert run.wait(60) == 1
    for descriptor in (unread, stdout):
        os.close(descriptor)
    for words in (
        "-: is stalled",
        "unopened: is stalled",
        "/dev/full: cannot be written: No space left on device; its frames are lost",
        "/seen: cannot be written: Connection refused",
        "/t: the spool is full",
        f" -: lost {len(records_in(file))} frames",
        f"/dev/full: lost {len(records_in(file))} frames",
    ):
        assert words in run.log
    assert "s3cr3t" not in run.log


def test_a_stalled_output_holds_back_a_file_but_not_the_camera(camera, launch, tmp_path):
    scene, file = "scene:frames=5000,width=16,height=16", tmp_path / "all.jsonl"

    def count(source):
        return sum(each["source"] == source for each in records_in(file))

    run = launch([camera, scene], "-", file, stdout=subprocess.PIPE)
    wait_until(lambda: count(scene) > 1000, "the file's frames")
    so_far = count(camera)
    wait_until(lambda: count(camera) > so_far + 40, "the camera's frames")
    assert count(scene) < 2500
    from_file = (record for record in map(json.loads, run.stdout) if record["source"] == scene)
    assert [next(from_file)["frame"] for _ in range(5000)] == list(range(5000))


def test_a_live_video_goes_on_in_a_new_file_after_a_full_disk(camera, launch, tmp_path):
    (tmp_path / "out.mp4").symlink_to("/dev/full")
    run = launch([camera], "out.mp4")
    wait_until((tmp_path / "out-000001.mp4").exists, "the next file")
    run.terminate()
    assert run.wait(60) == 1
    assert "out.mp4: lost " in run.log
    assert cv2.VideoCapture(str(tmp_path / "out-000001.mp4")).read()[0]


def test_a_reader_that_leaves_ends_a_live_run(camera, launch):
    run = launch([camera], "-", stdout=subprocess.PIPE)
    assert run.stdout.readline().startswith(b'{"version":1')
    run.stdout.close()
    run.stdout = None
    assert run.wait(60) == 1
    assert "standard output: cannot be written: Broken pipe" in run.log
