"""HDR and wide-gamut video, brought back to the SDR colours that it was made from."""

# ruff: noqa: F811 - tests take the imported fixtures by name.

import pytest

from test_sources import CLIPS, FRAMES, decode, patch_error, patches  # noqa: F401


def rolled_off(levels):
    """The manual's curve, which keeps light up to 80% of white."""
    light = (levels / 255) ** 2.4
    brightest = light.max(axis=-1, keepdims=True).clip(0.8)
    excess = brightest - 0.8
    return 255 * (light * (0.8 + 0.2 * excess / (excess + 0.2)) / brightest) ** (1 / 2.4)


@pytest.mark.parametrize(
    ("clip", "tolerance"),
    [
        ("hevc_pq.mp4", 5),
        ("hevc_pq_container.mkv", 5),
        ("hevc_hlg.mp4", 5),
        # Beside a bright primary, one of 8 bits' steps is many of the darkest primary's levels.
        ("h264_hlg_8_bit.mp4", 12),
    ],
)
def test_sdr_colours_in_hdr_come_back(decode, clip, tolerance):
    _, frames = decode(CLIPS / clip)
    assert len(frames) == FRAMES
    assert patch_error(frames[1], rolled_off(patches(1)).round()) <= tolerance


def test_sdr_with_bt2020_primaries_keeps_its_white(decode):
    _, frames = decode(CLIPS / "hevc_bt2020_sdr.mp4")
    assert patch_error(frames[1], patches(1)) <= 5
