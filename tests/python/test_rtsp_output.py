"""Video published to a real RTSP server, and read back from it with OpenCV."""

# ruff: noqa: F811 - tests take the imported fixtures by name.

import shutil
import signal

import cv2
import pytest

from copy_runs import CLIP, copy_to, launch, scene  # noqa: F401
from servers import wait_until

PASSWORD = "s3cr3t/@?x=%41"
PLAY = ["--realtime", "--loop"]


@pytest.fixture(autouse=True)
def over_tcp(monkeypatch):
    monkeypatch.setenv("OPENCV_FFMPEG_CAPTURE_OPTIONS", "rtsp_transport;tcp|analyzeduration;100000")


def first_frame(url):
    def read():
        capture = cv2.VideoCapture(str(url), cv2.CAP_FFMPEG)
        found, frame = capture.read()
        capture.release()
        return [frame] if found else None

    return wait_until(read, f"a frame from {url}")[0]


def test_each_source_gets_a_path_with_its_own_colours(mediamtx, launch, tmp_path):
    server = mediamtx()
    clips = {"gate": CLIP, "yard": CLIP.with_name("h264_bt709_full.mp4")}
    sources = [shutil.copy(clip, tmp_path / f"{name}.mp4") for name, clip in clips.items()]
    run = launch(sources, server.url("seen"), server.url("cams/{source}/boxes"), options=PLAY)
    for path, clip in {"seen-gate": clips["gate"], "cams/yard/boxes": clips["yard"]}.items():
        received, capture = first_frame(server.url(path)), cv2.VideoCapture(str(clip))
        assert max(cv2.PSNR(received, capture.read()[1]) for _ in range(7)) > 35
    run.stop()
    assert "warning" not in run.log


def test_the_stream_comes_back_with_the_server_and_shows_no_secret(mediamtx, launch):
    server = mediamtx(user="operator", password=PASSWORD)
    server.kill()
    url = server.url("seen?query=token=${SECRET}", "operator:${SECRET}")
    run = launch([scene(50)], url, options=[*PLAY, "--verbose"], env={"SECRET": PASSWORD})
    for outage in (1, 2):
        wait_until(lambda seen=outage: run.log.count("trying again") >= seen, "a warning")
        server.start()
        wait_until(lambda seen=outage: run.log.count("seen: connected") == seen, "a connection")
        if outage == 1:
            server.kill()
    reader = server.url("seen", "operator:s3cr3t%2F%40%3Fx=%2541")
    assert first_frame(reader).shape == (48, 64, 3)
    run.stop()
    assert "s3cr3t" not in run.log


def test_a_file_gives_up_on_a_server_that_refuses_it(mediamtx, copy_to):
    url = mediamtx(user="operator", password=PASSWORD).url("seen?wait=0s", "operator:s3cr3t")
    stderr = copy_to(scene(5), url, status=1).stderr
    assert "401 Unauthorized" in stderr
    assert "s3cr3t" not in stderr


def test_a_server_that_never_answers_times_out(mediamtx, copy_to):
    server = mediamtx()
    server.process.send_signal(signal.SIGSTOP)
    assert "timed out" in copy_to(scene(5), server.url("seen?wait=0s"), status=1).stderr
