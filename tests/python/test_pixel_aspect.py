"""Pixels that are not square: the model and the outputs get the true shape."""

# ruff: noqa: F811 - tests take the imported fixtures by name.

import struct

import cv2
import numpy as np
import pytest

import kernhost as kh
from references import ROOT, mask_from_runs, noise
from test_sources import CLIPS, FRAMES, decode, patch_error, patches  # noqa: F401

WIDE = CLIPS / "h264_wide_pixels.mp4"


def frame_of(picture, pixel_aspect):
    return kh.Frame.from_numpy(picture, pixel_aspect=pixel_aspect)


def corners(box):
    x, y, width, height, angle = box
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return np.multiply([(1, -1), (1, 1), (-1, 1), (-1, -1)], (width / 2, height / 2)) @ turn + (
        x,
        y,
    )


def shapes(result):
    return {
        (each["width"], each["height"], each["meta"]["pixel_aspect"]) for each in result.records
    }


@pytest.mark.parametrize("clip", ["h264_wide_pixels.ts", "h264_wide_container.mkv"])
def test_the_stream_or_the_container_gives_the_shape_and_the_pixels_are_kept(decode, clip):
    result, frames = decode(CLIPS / clip)
    assert shapes(result) == {(192, 160, 2)}
    assert patch_error(frames[1], patches(1)) <= 2


def test_a_quarter_turn_turns_the_pixels_too(decode, tmp_path):
    data = bytearray(WIDE.read_bytes())
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, 0, 1 << 16, 0, -1 << 16, 0)
    (tmp_path / "turned.mp4").write_bytes(data)
    assert shapes(decode("turned.mp4")[0]) == {(160, 192, 0.5)}


@pytest.mark.parametrize("tag", ["0:0", "1280:1281", "255:1"])
def test_a_missing_trifling_or_absurd_tag_means_square(decode, tmp_path, tag):
    header = f"YUV4MPEG2 W16 H16 F10:1 Ip A{tag} C420jpeg\nFRAME\n"
    (tmp_path / "a.y4m").write_bytes(header.encode() + bytes(384))
    assert shapes(decode("a.y4m")[0]) == {(16, 16, 1)}


@pytest.mark.usefixtures("device")
def test_the_letterbox_stretches_in_its_one_resize_and_one_recording():
    runner = kh.testing.Runner("letterbox", {"size": 64})
    picture = noise(96, 96)
    for aspect, width, height in (1, 64, 64), (4 / 3, 64, 48), (0.5, 32, 64):
        result = runner.run(frame_of(picture, aspect))
        left, top = (64 - width) // 2, (64 - height) // 2
        padding = [(top, top), (left, left), (0, 0)]
        expected = np.pad(cv2.resize(picture, (width, height)), padding, constant_values=114)
        np.testing.assert_array_equal(result["images"].T.swapaxes(0, 1), expected / np.float32(255))
        wanted = [[width / 96, 0, left], [0, height / 96, top]]
        np.testing.assert_allclose(result["transform"], wanted, rtol=1e-6)
    assert runner.recordings == 1


@pytest.mark.usefixtures("device")
def test_a_recording_that_read_the_shape_is_not_replayed_for_another():
    runner = kh.testing.Runner("letterbox", {"size": 128, "rect": True})
    sizes = [runner.run(frame_of(noise(64, 64), a))["images"].shape[1:] for a in (1, 2, 0.25, 1)]
    assert sizes == [(128, 128), (64, 128), (128, 32), (128, 128)]


@pytest.mark.usefixtures("device")
def test_center_crop_cuts_from_the_true_shape():
    runner = kh.testing.Runner("center_crop", {"size": 32, "style": "ultralytics"})
    picture = np.zeros((64, 64, 3), np.uint8)
    picture[:, 14:50] = 255
    result = runner.run(frame_of(picture, 2))
    np.testing.assert_array_equal(result["transform"], [[1, 0, -16], [0, 0.5, 0]])
    np.testing.assert_array_equal(result["images"], 1)


@pytest.mark.usefixtures("device")
def test_a_new_image_has_the_frames_shape_unless_it_is_given():
    frame = frame_of(noise(4, 4), 1.5)
    assert (frame.pixel_aspect, frame.new_image(width=8).pixel_aspect) == (1.5, 1.5)
    assert frame.new_image(pixel_aspect=1).pixel_aspect == 1
    with pytest.raises(ValueError, match="pixel_aspect is from 1/8 to 8, not 0"):
        frame.new_image(pixel_aspect=0)


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize(("width", "height"), [(80, 20), (20, 80)])
def test_a_turned_box_keeps_its_centre_longer_side_and_area(width, height):
    head = np.zeros((1, 300, 7), np.float32)
    head[0, 0] = 120, 100, width, height, 0.9, 0, 0.6
    arrays = {"output0": head[0], "transform": np.float32([[2, 0, 20], [0, 1, 0]])}
    (found,) = kh.testing.Runner("obb").run(noise(200, 100), arrays).detections
    true = (corners([120, 100, width, height, 0.6]) - [20, 0]) / [2, 1]
    np.testing.assert_allclose(found["box"], [*true.min(axis=0), *true.max(axis=0)], atol=0.01)

    def longer_side(points):
        return max(np.diff(points[:3], axis=0), key=np.linalg.norm)

    np.testing.assert_allclose(found["obb"][:2], [50, 100])
    np.testing.assert_allclose(longer_side(corners(found["obb"])), longer_side(true), atol=0.01)
    assert found["obb"][2] * found["obb"][3] == pytest.approx(width * height / 2, abs=0.5)


@pytest.mark.parametrize(("task", "model"), [("pose", "yolo11n-pose"), ("segment", "yolov8n-seg")])
@pytest.mark.usefixtures("device")
def test_a_real_model_finds_the_same_in_the_stored_pixels(data, task, model):
    """Doubled columns that are half as wide give the model the same tensor."""
    picture = cv2.imread(data / "images/tennis_352257.jpg")[..., ::-1]
    picture = np.ascontiguousarray(cv2.resize(picture, (640, 480)))
    runner = kh.testing.Runner(
        ROOT / f"pipelines/{task}.yaml", models={"model": data / f"models/{model}_w8.onnx"}
    )
    square = runner.run(picture).detections
    narrow = runner.run(frame_of(picture.repeat(2, axis=1), 0.5)).detections
    assert len(square) == len(narrow) > 0
    for one, other in zip(square, narrow, strict=True):
        np.testing.assert_allclose(other["box"], np.multiply(one["box"], [2, 1, 2, 1]), atol=0.05)
        if task == "pose":
            wanted = np.multiply(one["keypoints"], [2, 1, 1])
            np.testing.assert_allclose(other["keypoints"], wanted, atol=0.05)
        else:
            wanted = mask_from_runs(one["mask_rle"], (480, 640)).repeat(2, axis=1)
            found = mask_from_runs(other["mask_rle"], (480, 1280))
            assert (wanted & found).sum() > 0.9 * (wanted | found).sum()


def test_video_is_tagged_and_pictures_are_stretched(command, write, decode, tmp_path):
    write("copy.yaml", "version: 1\nstages: []\ndraw: false\n")
    command("run", "copy.yaml", "--source", str(WIDE), "--out", "out.mp4", "--out", "pictures/")
    video = cv2.VideoCapture(str(tmp_path / "out.mp4"))
    tags = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_SAR_NUM, cv2.CAP_PROP_SAR_DEN
    assert [video.get(tag) for tag in tags] == [192, 2, 1]
    assert shapes(decode("out.mp4")[0]) == {(192, 160, 2)}
    first, *others = sorted((tmp_path / "pictures").rglob("[!.]*.jpg"))
    assert len(others) == FRAMES - 1
    assert patch_error(cv2.imread(first)[..., ::-1], patches(0, 384, 160), margin=10) <= 4
