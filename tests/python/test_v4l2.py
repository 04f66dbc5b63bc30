"""V4L2 cameras, against a stand-in for the driver: no test here has met a real one."""

import mmap

import cv2
import numpy as np
import pytest

from cameras import rises, shown, watch_fixture  # noqa: F401
from stand_in_driver import build_library
from test_interlaced import bar_error, woven
from test_sources import CLIPS, patches

WIDTH, HEIGHT, PITCH = 192, 160, 448
SRGB, REC709 = 8, 3
UNSTATED, FULL_RANGE = 0, 1
PROGRESSIVE, TOP_FIELD_FIRST = 1, 8


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    library = tmp_path_factory.mktemp("v4l2") / "stand_in.so"
    source = CLIPS.parent / "cameras" / "v4l2_stand_in.c"
    return build_library(source, library, "-ldl")


def stored(rgb, code, color_space, quantization):
    if code == "MJPG":
        bgr = rgb[..., ::-1].astype(np.uint8)
        return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 100])[1].tobytes()
    red, blue = (0.2126, 0.0722) if color_space == REC709 else (0.299, 0.114)
    luma = rgb @ [red, 1 - red - blue, blue]
    chroma = (rgb[:, ::2, ::-2] - luma[:, ::2, None]) / [2 - 2 * blue, 2 - 2 * red]
    if quantization != FULL_RANGE:
        luma, chroma = 16 + luma * 219 / 255, chroma * 224 / 255
    chroma = 128 + chroma.reshape(HEIGHT, WIDTH)
    if code == "NV12":
        rows = np.vstack([luma, chroma[::2]])
    else:
        rows = np.dstack([luma, chroma]).reshape(HEIGHT, -1)
    return np.pad(rows, [(0, 0), (0, PITCH - rows.shape[1])]).round().astype(np.uint8).tobytes()


@pytest.fixture
def plug_in(driver, tmp_path):
    """Makes the device, and returns the environment in which it works."""

    def plug_in(code, color_space=SRGB, quantization=UNSTATED, field=PROGRESSIVE, picture=patches):
        buffers = [stored(picture(index), code, color_space, quantization) for index in range(4)]
        size = -(-max(map(len, buffers)) // mmap.PAGESIZE) * mmap.PAGESIZE
        (tmp_path / "new").write_bytes(b"".join(each.ljust(size, b"\0") for each in buffers))
        (tmp_path / "new").rename(tmp_path / "camera")
        mode = f"{code} {WIDTH} {HEIGHT} {PITCH} {color_space} {quantization} {field}"
        return {"LD_PRELOAD": str(driver), "STAND_IN": mode}

    return plug_in


@pytest.mark.parametrize(
    ("mode", "options", "pixel_format"),
    [
        (("YUYV", SRGB, UNSTATED), "", "yuv422p"),
        (("YUYV", SRGB, FULL_RANGE), "?width=192&height=160", "yuv422p"),
        (("NV12", REC709, UNSTATED), "?format=nv12&fps=50", "nv12"),
        (("MJPG", SRGB, UNSTATED), "", "nv12"),
    ],
)
def test_padded_frames_keep_their_colours_and_damaged_ones_are_left_out(
    watch, plug_in, mode, options, pixel_format
):
    run = watch(f"v4l2://camera{options}", frames=8, env=plug_in(*mode)).finish()
    records = run.records
    assert {each["meta"]["format"] for each in records} == {pixel_format}
    buffers = [shown(frame) for frame in run.frames()]
    assert len(buffers) == 8
    assert set(buffers) <= {0, 1, 2}
    assert buffers == [round(each["time"] * 50) % 4 for each in records]


@pytest.mark.parametrize("code", ["YUYV", "NV12"])
def test_a_card_for_television_is_deinterlaced_and_has_its_true_shape(watch, plug_in, code):
    environment = plug_in(code, field=TOP_FIELD_FIRST, picture=woven)
    run = watch("v4l2://camera", frames=4, env=environment).finish()
    assert len(run.records) == 4
    for record, frame in zip(run.records, run.frames(), strict=True):
        assert bar_error(frame, round(record["time"] * 50) % 4) < 1
        assert record["meta"]["pixel_aspect"] * WIDTH / HEIGHT == pytest.approx(4 / 3, abs=0.01)


def test_a_camera_may_be_unplugged_and_plugged_in_again(watch, plug_in, tmp_path):
    run = watch("v4l2://camera", env=plug_in("YUYV"))
    run.wait_for_more(2)
    (tmp_path / "camera").unlink()
    run.wait_for_log("No such device")
    plug_in("YUYV")
    run.wait(lambda: run.log.count("connected: 192x160") == 2, "the second connection")
    run.wait_for_more(2)
    assert rises([each["time"] for each in run.stop().records])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("format=mjpeg", "it does not give mjpeg"),
        ("width=640&height=480", "it lacks that size; the nearest is 192x160"),
    ],
)
def test_a_mode_that_the_camera_lacks_is_explained(watch, plug_in, options, cause):
    watch(f"v4l2://camera?{options}", env=plug_in("YUYV")).wait_for_log(cause)
