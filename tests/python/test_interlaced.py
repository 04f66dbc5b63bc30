"""Interlaced video, from files and cameras."""

# ruff: noqa: F811 - tests take the imported fixtures by name.

import runpy

import numpy as np
import pytest

from cameras import watch_fixture  # noqa: F401
from test_sources import CLIPS, FRAMES, decode, patch_error, patches  # noqa: F401

clips = runpy.run_path(CLIPS / "make_clips.py")


def as_rgb(lumas):
    levels = (np.frombuffer(lumas, np.uint8)[: 192 * 160].reshape(160, 192) - 16.0) * 255 / 219
    return np.dstack([levels] * 3)


def woven(index):
    return as_rgb(clips["woven_bar"](index))


def bar_error(frame, index):
    """The mean difference from the bar as it was in the frame's first field. Combed, it is 10."""
    return np.abs(frame - as_rgb(clips["bar_row"](2 * index) * 160)).mean()


@pytest.mark.parametrize("clip", ["h264_interlaced.mp4", "vp9_interlaced.mkv"])
def test_each_frame_shows_its_first_field_at_its_own_time(decode, clip):
    result, frames = decode(CLIPS / clip)
    assert [each["time"] for each in result.records] == pytest.approx(np.arange(FRAMES) / 10)
    assert max(bar_error(frame, index) for index, frame in enumerate(frames)) < 1
    assert bar_error(woven(3), 3) > 10


def test_the_bottom_field_may_come_first(decode, tmp_path):
    body = b"".join(b"FRAME\n" + clips["woven_bar"](index, top_first=False) for index in range(3))
    (tmp_path / "bar.y4m").write_bytes(b"YUV4MPEG2 W192 H160 F10:1 Ib C420jpeg\n" + body)
    _, frames = decode("bar.y4m")
    assert [bar_error(frame, index) < 1 for index, frame in enumerate(frames)] == [True] * 3


def test_progressive_frames_in_a_mixed_stream_are_untouched(decode, tmp_path):
    plain, fields = (CLIPS / f"h264_{kind}.h264" for kind in ("woven", "interlaced"))
    _, alone = decode(plain)
    assert np.abs(alone[3] - woven(3)).max() <= 2
    (tmp_path / "mixed.h264").write_bytes(b"".join(f.read_bytes() for f in (plain, fields, plain)))
    _, frames = decode("mixed.h264")
    np.testing.assert_array_equal(frames[:FRAMES] + frames[2 * FRAMES :], alone + alone)
    assert max(bar_error(frames[FRAMES + index], index) for index in range(FRAMES)) < 1


def test_a_frame_that_is_one_field_is_shown_twice_as_tall(decode):
    result, frames = decode(CLIPS / "hevc_fields.mp4")
    assert [each["meta"]["pixel_aspect"] for each in result.records] == [0.5] * FRAMES
    assert patch_error(frames[2], patches(2, 192, 80)) <= 2


def test_a_camera_is_deinterlaced(watch, mediamtx):
    server = mediamtx({"gate": CLIPS / "h264_interlaced.mp4"})
    frames = watch(server.url("gate"), frames=5).finish().frames()
    assert len(frames) == 5
    for frame in frames:
        assert min(bar_error(frame, index) for index in range(FRAMES)) < 1
