"""<kernhost/image.cuh> and the planes of each pixel format."""

import itertools

import numpy as np
import pytest

import kernhost as kh
from references import noise, rgb_to_yuv, yuv_planes

pytestmark = pytest.mark.usefixtures("device")

COLORS = ["bt601-limited", "bt601-full", "bt709-limited", "bt709-full"]
YUV_FORMATS = ["nv12", "yuv420p", "yuv422p", "yuv444p"]
COPY = r"""
#include <kernhost/image.cuh>
__global__ void copy(kh::Image in, kh::Image out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (in.contains(x, y)) out.set(x, y, in.rgb(x, y));
}
"""


def patches():
    """216 colours in patches of 2x2, cut to odd sides."""
    colours = np.uint8(list(itertools.product(range(0, 256, 51), repeat=3)))
    return colours.reshape(12, 18, 3).repeat(2, 0).repeat(2, 1)[:-1, :-1]


def converted(frame, **layout):
    out = frame.new_image(**layout)
    kh.SourceModule(COPY).copy(frame.image, out, threads=(frame.width, frame.height))
    return [plane.numpy() for plane in out.planes]


@pytest.mark.parametrize("color", COLORS)
@pytest.mark.parametrize("format", YUV_FORMATS)
def test_patches_are_read_within_two_levels(format, color):
    frame = kh.Frame.from_numpy(yuv_planes(patches(), format, color), format, color)
    assert (frame.format, frame.color, frame.width, frame.height) == (format, color, 35, 23)
    assert np.abs(frame.to_rgb().astype(int) - patches()).max() <= 2


@pytest.mark.parametrize("color", COLORS)
@pytest.mark.parametrize("format", YUV_FORMATS)
def test_patches_are_written_within_one_level(format, color):
    written = converted(kh.Frame.from_numpy(patches()), format=format, color=color)
    for plane, expected in zip(written, yuv_planes(patches(), format, color), strict=True):
        assert np.abs(plane.astype(int) - expected).max() <= 1


def test_packed_formats_are_exact():
    picture = noise(5, 7)
    np.testing.assert_array_equal(kh.Frame.from_numpy(picture, "bgr").to_rgb(), picture[..., ::-1])
    frame = kh.Frame.from_numpy(picture)
    np.testing.assert_array_equal(converted(frame, format="bgr")[0], picture[..., ::-1])
    gray = converted(frame, format="gray")[0]
    assert np.abs(gray - rgb_to_yuv(picture, "bt601-full")[..., 0]).max() < 0.52
    np.testing.assert_array_equal(kh.Frame.from_numpy(gray).to_rgb(), np.dstack([gray] * 3))


def test_nv12_may_be_stacked():
    stacked = noise(6, 4, 0)
    luma, chroma = kh.Frame.from_numpy(stacked, "nv12").planes
    np.testing.assert_array_equal(luma.numpy(), stacked[:4])
    np.testing.assert_array_equal(chroma.numpy(), stacked[4:].reshape(2, 2, 2))


def test_wrong_pictures_are_explained():
    with pytest.raises(TypeError, match="uint8, not float64"):
        kh.Frame.from_numpy(np.zeros((2, 2)))
    with pytest.raises(ValueError, match=r"\(2, 2, 3\).*\(2, 2, 4\)"):
        kh.Frame.from_numpy(noise(2, 2, 4))
    frame = kh.Frame.from_numpy(noise(2, 2))
    with pytest.raises(ValueError, match="did you mean 'nv12'"):
        frame.new_image(format="nv21")
    with pytest.raises(TypeError, match="'in' is kh::Image, .* pass frame.image"):
        kh.SourceModule(COPY).copy(frame.planes[0], frame.image, threads=1)
