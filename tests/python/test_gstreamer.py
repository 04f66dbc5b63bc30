"""`gst:` sources, against a real GStreamer."""

import sys
from pathlib import Path

import numpy as np
import pytest

from cameras import rises, shown, watch_fixture  # noqa: F401
from test_cameras import CLIP, MULTIPART, PASSWORD, http_camera, jpeg_part  # noqa: F401
from test_interlaced import bar_error, clips
from test_sources import CLIPS, FRAMES, decode  # noqa: F401

to_yuv = clips["to_yuv"]

SLOW = """
import time
import kernhost as kh

@kh.stage
def slow(frame: kh.Frame) -> None:
    time.sleep(0.01)
    frame.meta["level"] = int(frame.planes[0].numpy()[0, 0])
"""

ORANGE = (230, 120, 30)
FULL_BT601 = "1:4:0:0"
FLAT = "videotestsrc pattern=solid-color foreground-color=0xffe6781e"

pytestmark = pytest.mark.usefixtures("gstreamer")


def raw_frame(layout, colorimetry, width, height):
    """ORANGE by the standards' formulas, with rows padded to four bytes as GStreamer has them."""
    matrix = "bt709" if colorimetry == "bt709" else "smpte170m"
    deep = layout == "I420_10LE"
    y, u, v = to_yuv(ORANGE, matrix, colorimetry == FULL_BT601, 10 if deep else 8)
    quarters = [([y], 1, 1), ([u], 2, 2), ([v], 2, 2)]
    planes = {
        "NV12": [([y], 1, 1), ([u, v], 2, 2)],
        "YUY2": [([y, u, y, v], 2, 1)],
        "Y444": [([y], 1, 1), ([u], 1, 1), ([v], 1, 1)],
        "BGRx": [([*ORANGE[::-1], 0], 1, 1)],
    }
    data = b""
    for samples, across, down in planes.get(layout, quarters):
        row = np.array(samples * (width // across), "<u2" if deep else "u1").tobytes()
        data += (row + bytes(-len(row) % 4)) * (height // down)
    return data


def test_each_format_and_colour_space_gives_the_same_colour(watch, tmp_path):
    kinds = [
        ("NV12", "bt709", "nv12"),
        ("I420", "bt601", "nv12"),
        ("I420", FULL_BT601, "nv12"),
        ("I420_10LE", "bt709", "nv12"),
        ("YUY2", "bt601", "yuv422p"),
        ("Y444", "bt709", "yuv444p"),
        ("BGRx", "sRGB", "rgb"),
    ]
    by_width = {50 + 4 * place: kind for place, kind in enumerate(kinds)}
    sources = []
    for width, (layout, colorimetry, _) in by_width.items():
        (tmp_path / f"{width}.raw").write_bytes(raw_frame(layout, colorimetry, width, 38))
        sources.append(
            f"gst:filesrc location={width}.raw blocksize=99999 ! video/x-raw,format={layout},"
            f"colorimetry={colorimetry},width={width},height=38,framerate=1/1"
        )
    run = watch(*sources).finish()
    seen = {(each["width"], each["meta"]["format"]) for each in run.records}
    assert seen == {(width, kind[2]) for width, kind in by_width.items()}
    for frame in run.frames():
        assert np.abs(frame.astype(int) - ORANGE).max() <= 2, frame.shape


def test_the_size_may_change_in_mid_stream(watch):
    first = f"{FLAT} num-buffers=30 ! video/x-raw,width=64,height=48 ! parts."
    second = f"{FLAT} num-buffers=3 ! video/x-raw,width=96,height=32 ! parts."
    frames = watch(f"gst:{first} {second} concat name=parts").finish().frames()
    assert (frames[0].shape, frames[-1].shape) == ((48, 64, 3), (32, 96, 3))
    assert np.abs(frames[-1].astype(int) - ORANGE).max() <= 3


def test_a_file_gives_every_frame_to_a_slow_pipeline(run, write, tmp_path):
    write("slow.py", SLOW)
    (tmp_path / "my clip.raw").write_bytes(b"".join(bytes([level] * 64) for level in range(40)))
    source = (
        'gst:filesrc location="my clip.raw" ! '
        "rawvideoparse format=gray8 width=8 height=8 framerate=1000/1 ! appsink"
    )
    records = run("slow.py", "--source", source).records
    assert [each["meta"]["level"] for each in records] == list(range(40))
    assert [each["time"] for each in records] == pytest.approx(np.arange(40) / 1000)


def test_a_file_that_is_cut_fails_or_is_missing_ends_the_run(decode, tmp_path):  # noqa: F811
    whole = (CLIPS / "mjpeg.avi").read_bytes()
    source = "gst:filesrc location=a.avi ! avidemux ! jpegdec"
    assert 'No such file "a.avi"' in decode(source, status=2)[0].stderr
    (tmp_path / "a.avi").write_bytes(whole)
    assert [shown(frame) for frame in decode(source)[1]] == list(range(FRAMES))
    result, frames = decode(f"{source} ! identity error-after=4", status=1)
    assert len(frames) == 3
    assert "3 frames could be read" in result.stderr
    (tmp_path / "a.avi").write_bytes(whole[: len(whole) * 85 // 100])
    result, frames = decode(source, status=1)
    assert f"damaged or cut short; {len(frames)} frames could be read" in result.stderr


def test_interlacing_pixel_shape_and_hdr_are_taken_from_the_caps(decode, tmp_path):  # noqa: F811
    woven = np.frombuffer(b"".join(map(clips["woven_bar"], range(3))), np.uint8)
    woven.tofile(tmp_path / "bar.raw")
    parse = "rawvideoparse width=192 height=160 format=nv12 interlaced=true top-field-first=true"
    _, frames = decode(f"gst:filesrc location=bar.raw ! {parse}")
    assert [bar_error(frame, index) < 1 for index, frame in enumerate(frames)] == [True] * 3

    y, u, v = to_yuv(clips["in_bt2020"](ORANGE, "smpte2084"), "bt2020nc", False, 10)
    np.repeat(np.uint16([y, u, v]), [64, 16, 16]).tofile(tmp_path / "pq.raw")
    caps = "format=I420_10LE,colorimetry=bt2100-pq,width=8,height=8,pixel-aspect-ratio=4/3"
    result, (frame,) = decode(f"gst:filesrc location=pq.raw ! video/x-raw,framerate=1/1,{caps}")
    assert np.abs(frame.astype(int) - ORANGE).max() <= 3
    assert result.records[0]["meta"]["pixel_aspect"] == pytest.approx(4 / 3)


def test_a_live_pipeline_ends_when_it_has_counted_its_frames(watch):
    run = watch(f"gst:{FLAT} is-live=true num-buffers=3").finish()
    assert 1 <= len(run.records) <= 3


def test_a_failing_pipeline_is_explained_and_tried_again(watch, tmp_path):
    # Unlike filesrc, giosrc may be reading from a camera.
    run = watch(f"gst:giosrc location=file://{tmp_path}/late.avi ! avidemux ! jpegdec")
    run.wait_for_log("late.avi: No such file")
    (tmp_path / "late.avi").symlink_to(CLIPS / "mjpeg.avi")
    assert shown(run.finish().frames()[-1]) == FRAMES - 1
    assert run.log.count("trying again") == 1


def test_an_http_camera_that_hangs_up_is_tried_again_and_a_file_is_not(watch, http_camera):  # noqa: F811
    url = http_camera(lambda: [jpeg_part(0)] * 4, MULTIPART)
    run = watch(f"gst:souphttpsrc location={url} ! multipartdemux ! jpegdec")
    run.wait(lambda: run.log.count("connected: 192x160") >= 2, "the second connection")
    assert "the stream ended; trying again" in run.stop().log

    clip = (CLIPS / "mjpeg.avi").read_bytes()
    url = http_camera(lambda: [clip], {"Content-Length": str(len(clip))})
    run = watch(f"gst:souphttpsrc location={url} ! avidemux ! jpegdec").finish()
    assert "trying again" not in run.log


def test_a_camera_comes_back_and_its_password_reaches_no_log(watch, mediamtx):
    # This GStreamer has no H.264 decoder, so each packet's first bytes stand for a picture.
    password = PASSWORD + '\\"!'
    server = mediamtx({"gate": CLIP}, "ann", password)
    uri = (
        f"gst:rtspsrc location={server.url('gate')} user-id=ann user-pw=${{PASSWORD}} "
        "protocols=tcp latency=0 ! rtph264depay ! capssetter join=false replace=true "
        "caps=video/x-raw,format=GRAY8,width=4,height=2,framerate=10/1"
    )
    run = watch(uri, env={"PASSWORD": password, "GST_DEBUG": "GST_PIPELINE:5"})
    run.wait_for_more(1)
    server.kill()
    run.wait_for_log("trying again")
    server.start()
    run.wait(lambda: run.log.count("connected: 4x2") == 2, "the second connection")
    run.wait_for_more(1)
    assert rises([each["time"] for each in run.stop().records])
    assert "Zq7" not in run.log + str(run.records)


@pytest.mark.parametrize(
    ("pipeline", "environment", "cause"),
    [
        ("nosuchsrc", {}, 'no element "nosuchsrc"'),
        ("", {}, "give a pipeline"),
        ("videotestsrc pattern=${SECRET}", {"SECRET": "Zq7 x"}, 'property "pattern"'),
        ("videotestsrc", {"KERNHOST_GSTREAMER": "/nowhere"}, "GStreamer cannot be loaded"),
    ],
)
def test_a_wrong_pipeline_is_explained(watch, pipeline, environment, cause):
    log = watch(f"gst:{pipeline}", env=environment).finish(status=2).log
    assert cause in log
    assert "Zq7" not in log


def test_our_ffmpeg_cannot_be_taken_for_the_one_that_plug_ins_need():
    names = [path.name for path in Path(sys.base_prefix, "lib").glob("lib[as][vw]*.so*")]
    assert len(names) == 5
    assert all(name.endswith(".kernhost") for name in names)
