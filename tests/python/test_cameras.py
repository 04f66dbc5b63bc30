"""RTSP cameras, against a real server, and HTTP cameras."""

import base64
import itertools
import os
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest

from cameras import captured, rises, shown, watch_fixture  # noqa: F401
from running import tagging
from servers import LOOPBACK, wait_until
from test_sources import CLIPS, patches

PASSWORD = "Zq7@x/y?#% &+é"
# mediamtx refuses a colon, though the standard allows it.
HTTP_PASSWORD = PASSWORD + ":"
CLIP = CLIPS / "h264_bt709_limited.mp4"


@pytest.mark.parametrize(
    ("scheme", "transport", "method", "clip"),
    [
        ("rtsp", "TCP", "basic", "h264_bt601_full.mp4"),
        ("rtsp+udp", "UDP", "digest", "h264_bt709_limited.mp4"),
        ("rtsp+tcp", "TCP", "digest", "hevc_10_bit.mp4"),
    ],
)
def test_rtsp_gives_true_colours_and_times_and_keeps_its_password(
    watch, mediamtx, scheme, transport, method, clip
):
    # mediamtx needs the plain password for a digest, and then takes fewer characters.
    password = PASSWORD if method == "basic" else "Zq7@#&+"
    account = {"user": "ann", "pass": password, "permissions": [{"action": "read"}]}
    digest = {"rtspAuthMethods": ["digest"], "authInternalUsers": [account]}
    server = mediamtx(
        {"gate": CLIPS / clip}, "ann", password, **digest if method == "digest" else {}
    )
    uri = server.url("gate?token=Zq7", "ann:${PASSWORD}").replace("rtsp", scheme)
    began = time.time()
    run = watch(uri, frames=9, env={"PASSWORD": password}).finish()

    records = run.records
    assert len(records) == 9
    assert {each["source"] for each in records} == {
        server.url("gate?token=***").replace("rtsp", scheme)
    }
    assert len({shown(frame) for frame in run.frames()}) > 1
    assert rises([each["time"] for each in records])
    stamps = [began, *map(captured, records), time.time()]
    assert stamps == sorted(stamps)
    assert f"with {transport}" in server.log
    wait_until(lambda: "torn down" in server.log, "the session to be closed")
    assert "ffmpeg:" in run.log
    assert "Zq7" not in run.log


@pytest.mark.parametrize("scheme", ["rtsp", "rtsp+udp"])
def test_frames_come_back_after_the_server_is_killed_while_another_runs_on(watch, mediamtx, scheme):
    failing, steady = mediamtx({"gate": CLIP}), mediamtx({"yard": CLIP})
    run = watch(failing.url("gate").replace("rtsp", scheme), steady.url("yard"))
    run.wait_for_more(3, "gate")
    failing.kill()
    run.wait_for_log("trying again")
    run.wait_for_more(40, "yard")  # Long enough for the longest pause between tries.
    before = run.records_of("gate")
    failing.start()
    returned = time.time()
    run.wait_for_more(3, "gate")
    run.stop()

    gate = run.records_of("gate")
    last, first = before[-1], gate[len(before)]
    assert captured(first) - returned < 5
    assert rises([each["time"] for each in gate])
    outage = captured(first) - captured(last)
    assert first["time"] - last["time"] == pytest.approx(outage, abs=2)
    assert run.log.count("trying again") == 1


def test_a_camera_that_is_absent_at_the_start_holds_up_nothing(watch, mediamtx):
    server = mediamtx({"gate": CLIP})
    server.kill()
    run = watch(server.url("gate"), "scene:frames=5,width=64,height=64")
    run.wait(lambda: len(run.records_of("scene")) == 5, "the other source")
    run.wait_for_log("cannot connect: Connection refused")
    server.start()
    run.wait_for_more(2, "gate")


def test_a_refused_password_is_explained_and_read_again(watch, mediamtx, tmp_path):
    server = mediamtx({"gate": CLIP}, "ann", PASSWORD)
    (tmp_path / "password").write_text("Zq7-wrong\n")
    run = watch(server.url("gate", "ann:${file:password}"), frames=2)
    run.wait_for_log("the user or password was refused")
    (tmp_path / "password").write_text(PASSWORD + "\n")
    assert len(run.finish().records) == 2
    assert "Zq7" not in run.log


class HttpCamera(BaseHTTPRequestHandler):
    def do_GET(self):
        expected = "Basic " + base64.b64encode(f"ann:{HTTP_PASSWORD}".encode()).decode()
        if self.server.guarded and self.headers["Authorization"] != expected:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
            return
        self.send_response(200)
        for name, value in self.server.headers.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in self.server.chunks():
            try:
                self.wfile.write(chunk)
            except OSError:
                return
            time.sleep(0.03)


@pytest.fixture
def http_camera():
    """Serves what `chunks()` yields to each client, and returns the URL."""
    server = ThreadingHTTPServer((LOOPBACK, 0), HttpCamera)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()

    def serve(chunks, headers=None, guarded=False):
        server.chunks, server.headers, server.guarded = chunks, headers or {}, guarded
        return f"http://{'ann:${PASSWORD}@' * guarded}{LOOPBACK}:{server.server_port}/video"

    yield serve
    server.shutdown()
    server.server_close()


MULTIPART = {"Content-Type": "multipart/x-mixed-replace; boundary=edge"}


def jpeg_part(index, size=(192, 160), with_length=True):
    pixels = patches(index, *size)[..., ::-1].astype(np.uint8)
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 100])[1].tobytes()
    length = f"Content-Length: {len(jpeg)}\r\n" * with_length
    return f"\r\n--edge\r\nContent-Type: image/jpeg\r\n{length}\r\n".encode() + jpeg


@pytest.mark.parametrize("with_length", [True, False])
def test_http_mjpeg_may_change_size(watch, http_camera, with_length):
    sizes = [(192, 160), (256, 144), (128, 192)]
    parts = [jpeg_part(index, size, with_length) for index, size in enumerate(sizes)]
    url = http_camera(lambda: itertools.cycle(parts), MULTIPART, guarded=True)
    run = watch(url, env={"PASSWORD": HTTP_PASSWORD})
    run.wait(lambda: len({each["width"] for each in run.records}) == 3, "each size")
    for frame in run.stop().frames():
        assert frame.shape[1::-1] == sizes[shown(frame)]
    assert "Zq7" not in run.log
    assert "trying again" not in run.log


def test_a_stall_in_mid_frame_is_noticed_and_gives_no_half_picture(watch, http_camera):
    def stall():
        yield jpeg_part(0)
        yield jpeg_part(1)[:-1500]
        yield from [b""] * 2000

    connections = itertools.chain([stall()], itertools.repeat(itertools.repeat(jpeg_part(2))))
    url = http_camera(lambda: next(connections), MULTIPART)
    run = watch(url, frames=3, env={"KERNHOST_CAMERA_TIMEOUT": "1"}).finish()
    assert "nothing came for 1 s" in run.log
    assert [shown(frame) for frame in run.frames()] == [0, 2, 2]


@pytest.mark.parametrize(("clip", "codec"), [("h264_gops.ts", "h264"), ("hevc_gops.ts", "hevc")])
def test_a_stream_joined_between_key_frames_starts_clean(watch, http_camera, device, clip, codec):
    data = (CLIPS / clip).read_bytes()
    packets = [data[at : at + 188] for at in range(0, len(data), 188)]
    video_starts = [at for at, packet in enumerate(packets) if packet[1:3] == b"\x41\x00"]
    late = b"".join(packets[: video_starts[0]] + packets[video_starts[1] :])
    url = http_camera(lambda: itertools.chain([late], itertools.repeat(data)))
    run = watch(url, frames=20).finish()
    assert len({shown(frame) for frame in run.frames()}) > 1
    assert rises([each["time"] for each in run.records])
    assert f"{codec} {'on NVDEC' if device == 'cuda' else 'in software'}" in run.log
    assert "not on NVDEC" not in run.log


def test_h264_may_change_size_and_format_in_mid_stream(watch, http_camera, device):
    data = (CLIPS / "h264_changing.h264").read_bytes()
    run = watch(http_camera(lambda: itertools.repeat(data)))
    wanted = {(192, "nv12"), (256, "nv12"), (192, "yuv444p")}

    def kinds():
        return {(each["width"], each["meta"]["format"]) for each in run.records}

    run.wait(lambda: kinds() == wanted, "each size and format")
    assert {shown(frame) for frame in run.stop().frames()} <= {0, 1, 2}
    assert run.log.count("not on NVDEC: the video is not 8-bit 4:2:0") == (device == "cuda")
    assert "trying again" not in run.log


def test_a_file_over_http_is_not_played_over_and_over(watch, http_camera):
    data = CLIP.read_bytes()
    run = watch(http_camera(lambda: [data], {"Content-Length": str(len(data))}))
    run.wait_for_log("it is a file or a page, not a stream")
    assert run.stop().records == []


def test_check_reaches_no_camera(command, http_camera, write):
    requests = []
    url = http_camera(lambda: requests.append(1) or [])
    write("nothing.py", "import kernhost as kh\n@kh.stage\ndef nothing(frame): pass\n")
    write("gate.yaml", f"version: 1\nsources: ['{url}']\nstages: [script: nothing.py]\n")
    command("check", "gate.yaml")
    assert requests == []


def test_a_camera_that_outruns_the_pipeline_loses_its_oldest_frames(start, write, http_camera):
    levels = range(0, 240, 8)
    jpegs = [
        cv2.imencode(".jpg", np.full((16, 16), level, np.uint8))[1].tobytes() for level in levels
    ]
    parts = [
        b"\r\n--edge\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s"
        % (len(each), each)
        for each in jpegs
    ]
    url = http_camera(lambda: itertools.cycle(parts), MULTIPART)
    write("s.py", tagging("", "frame.meta['level'] = frame.to_rgb()[0, 0, 0]; time.sleep(0.05)"))
    file = "scene:frames=15,width=16,height=16"
    run = start(
        "s.py", "--source", url, "--source", file, "--max-frames", 20, env={"no_proxy": "*"}
    )
    assert run.process.wait(120) == 0
    live, from_file = (
        [each for each in run.records if each["source"] == name] for name in (url, file)
    )
    assert [each["frame"] for each in live] == list(range(20))
    assert [(each["frame"], each.get("dropped")) for each in from_file] == [
        (at, None) for at in range(15)
    ]
    sent = np.cumsum([1 + each.get("dropped", 0) for each in live]) - 1
    assert [round(each["meta"]["level"] / 8) for each in live] == list(sent % len(levels))
    assert sent[-1] > 19
    assert f"dropped {sent[-1] - 19} frames" in run.log


def test_a_camera_outlasts_an_exception_and_a_crash(start, write, http_camera):
    url = http_camera(lambda: itertools.repeat(jpeg_part(0)), MULTIPART)
    write("s.py", tagging("only", "assert frame.index != 2"))
    run = start("s.py", "--source", url, env={"no_proxy": "*"})
    run.wait_for_frames(5)
    os.kill(run.workers[0], signal.SIGSEGV)
    run.wait_for_log("starting a new worker")
    run.wait_for_frames(5)
    records = run.stop()
    assert [each["frame"] for each in records if "error" in each] == [2]
    assert records[2]["error"]["action"] == "skip"
    assert rises([each["time"] for each in records])
