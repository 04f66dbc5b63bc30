"""The shipped letterbox, bit for bit against OpenCV."""

import numpy as np
import pytest

import kernhost as kh
from references import letterbox, noise, yuv_planes

pytestmark = pytest.mark.usefixtures("device")

SIZES = [(1080, 1920), (1280, 1280), (640, 640), (667, 1001), (500, 375), (360, 330), (48, 64)]
EXTREMES = [(1, 1), (1, 2000), (3000, 2), (2, 3)]


def check(result, picture, *target, **style):
    tensor, transform = letterbox(picture, *target, **style)
    np.testing.assert_array_equal(result["images"], tensor.astype(result["images"].dtype))
    np.testing.assert_array_equal(result["transform"], transform)


@pytest.mark.parametrize(
    ("style", "size", "dtype"),
    [
        ("ultralytics", (640, 640), "float32"),
        ("ultralytics", (1088, 640), "float16"),
        ("yolox", (416, 416), "float32"),
    ],
)
def test_rgb_equals_opencv(style, size, dtype):
    runner = kh.testing.Runner("letterbox", {"style": style, "size": size, "dtype": dtype})
    for height, width in SIZES + EXTREMES:
        picture = noise(height, width)
        result = runner.run(picture)
        assert result["images"].dtype == dtype
        check(result, picture, *size, yolox=style == "yolox")


def test_random_sizes_equal_opencv_with_one_recording():
    runner = kh.testing.Runner("letterbox", {"size": [96, 64]})
    for seed, sides in enumerate(np.random.default_rng(0).integers(1, 400, (150, 2))):
        picture = noise(*sides, seed=seed)
        check(runner.run(picture), picture, 96, 64)
    assert runner.recordings == 1


def test_a_batch_may_mix_sizes_and_formats():
    frames = [
        kh.Frame.from_numpy(yuv_planes(noise(91, 161), "nv12"), "nv12", "bt709-limited"),
        kh.Frame.from_numpy(yuv_planes(noise(40, 30), "yuv420p"), "yuv420p"),
        kh.Frame.from_numpy(yuv_planes(noise(64, 200), "yuv444p"), "yuv444p", "bt601-full"),
        kh.Frame.from_numpy(noise(77, 50), "bgr"),
        kh.Frame.from_numpy(noise(130, 131, 0)),
    ]
    runner = kh.testing.Runner("letterbox", {"size": 64})
    for order in (frames, frames[::-1]):
        for frame, result in zip(order, runner.run_batch(order), strict=True):
            check(result, frame.to_rgb(), 64, 64)


@pytest.mark.parametrize("frames", [1, 8])  # More frames make taller tiles.
@pytest.mark.parametrize(("size", "dtype"), [(640, "float16"), (333, "float32")])
def test_video_equals_opencv_at_whole_and_other_scales(frames, size, dtype):
    runner = kh.testing.Runner("letterbox", {"size": size, "dtype": dtype})
    for shape in (1080, 1920), (1920, 1074), (6, 1920), (936, 1664), (222, 200):
        frame = kh.Frame.from_numpy(yuv_planes(noise(*shape), "nv12"), "nv12", "bt709-limited")
        for result in runner.run_batch([frame] * frames):
            check(result, frame.to_rgb(), size, size)


def test_fill_and_no_enlarging():
    picture = noise(2, 4)
    result = kh.testing.Runner("letterbox", {"size": 8, "fill": 0, "scale_up": False}).run(picture)
    expected = np.pad(picture, [(3, 3), (2, 2), (0, 0)]).transpose(2, 0, 1) / np.float32(255)
    np.testing.assert_array_equal(result["images"], expected)


def test_yolox_weights_from_before_august_2021_get_standardised_rgb():
    picture = noise(50, 90)
    result = kh.testing.Runner("letterbox", {"size": 64, "style": "yolox_legacy"}).run(picture)
    rgb = letterbox(picture, 64, 64, yolox=True)[0][::-1].T / 255
    expected = (rgb - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    np.testing.assert_allclose(result["images"], expected.T, atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "height"), [((1080, 1920), 384), ((667, 1001), 448), ((320, 640), 320)]
)
def test_rect_pads_only_to_a_whole_stride(shape, height):
    picture, runner = noise(*shape), kh.testing.Runner("letterbox", {"rect": True})
    check(runner.run(picture), picture, 640, height)
    check(runner.run_batch([picture, noise(9, 9)])[0], picture, 640, 640)
