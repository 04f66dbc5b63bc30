"""Video and picture outputs, read back with OpenCV."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pytest

Command = Callable[..., Any]

CLIPS = Path(__file__).parents[1] / "fixtures" / "media"
CLIP = CLIPS / "h264_bt601_limited.mp4"
SCENE = "scene:frames=3,width=160,height=96"


@pytest.fixture
def copy(run: Command, tmp_path: Path) -> Command:
    """Runs sources to an output with no stage between."""
    (tmp_path / "copy.yaml").write_text("version: 1\nstages: []\n")

    def copy(*sources: str | Path, out: str, status: int = 0) -> Any:
        options = [word for source in sources for word in ("--source", str(source))]
        return run("copy.yaml", *options, "--out", out, status=status)

    return copy


def read_video(path: Path) -> tuple[list[np.ndarray], list[float]]:
    capture = cv2.VideoCapture(str(path))
    frames, times = [], []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame)
        times.append(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
    return frames, times


def names_in(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir())


def write_picture(path: Path, level: int = 100, size: tuple[int, int] = (48, 32)) -> None:
    path.parent.mkdir(exist_ok=True)
    assert cv2.imwrite(str(path), np.full((size[1], size[0], 3), (level, 50, 200), np.uint8))


def blue_of(path: Path) -> object:
    return pytest.approx(int(cv2.imread(str(path))[0, 0, 0]), abs=2)


def test_video_keeps_its_frames_and_times(copy: Command, tmp_path: Path) -> None:
    copy(CLIP, out="out.mp4")
    frames, times = read_video(tmp_path / "out.mp4")
    assert times == pytest.approx(np.arange(7) / 10)
    for written, original in zip(frames, read_video(CLIP)[0], strict=True):
        assert cv2.PSNR(written, original) > 38


def test_video_is_fragmented_h264_with_its_index_first(copy: Command, tmp_path: Path) -> None:
    copy(SCENE, out="out.mp4")
    data = (tmp_path / "out.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"avc1", 40) < data.index(b"moof") < data.index(b"mdat")


def test_video_of_a_textured_scene_looks_like_it(copy: Command, tmp_path: Path) -> None:
    scene = "scene:frames=30"
    copy(scene, out="out.mp4")
    copy(scene, out="out.png")
    frames, _ = read_video(tmp_path / "out.mp4")
    assert cv2.PSNR(frames[29], cv2.imread(str(tmp_path / "out-000029.png"))) > 33


def test_pictures_of_other_sizes_are_fitted_into_the_first(copy: Command, tmp_path: Path) -> None:
    write_picture(tmp_path / "in" / "1.png", size=(321, 161))
    write_picture(tmp_path / "in" / "2.png", size=(40, 80))
    copy("in", out="out.mp4")
    (first, second), _ = read_video(tmp_path / "out.mp4")
    assert first.shape == second.shape == (160, 320, 3)
    np.testing.assert_allclose(second[80, 160], (100, 50, 200), atol=5)
    assert second[:, :110].max() < 5


def test_several_sources_get_a_video_each(copy: Command, tmp_path: Path) -> None:
    for folder in ("a", "b", "out"):
        (tmp_path / folder).mkdir()
    shutil.copy(CLIP, tmp_path / "a" / "gate 1.mp4")
    shutil.copy(CLIPS / "h264_changing.h264", tmp_path / "b" / "gate 1.h264")
    copy("a/gate 1.mp4", "b/gate 1.h264", out="out/seen.mp4")
    counts = {path.name: len(read_video(path)[0]) for path in (tmp_path / "out").iterdir()}
    assert counts == {"seen-gate_1.mp4": 7, "seen-gate_1-2.mp4": 9}


def test_pictures_keep_their_stems_and_lossless_ones_their_pixels(
    copy: Command, tmp_path: Path
) -> None:
    for name, level in {"a.bmp": 0, "a.png": 60, "b.JPEG": 120, "c.1.jpg": 180}.items():
        write_picture(tmp_path / "in" / name, level)
    pixels = np.random.default_rng(1).integers(0, 256, (37, 51), np.uint8)
    cv2.imwrite(str(tmp_path / "in" / "grey.png"), pixels)
    copy("in", out="new/out/")

    out = tmp_path / "new" / "out"
    assert names_in(out) == ["a-2.png", "a.png", "b.jpg", "c.1.jpg", "grey.png"]
    assert [blue_of(out / name) for name in ("a.png", "a-2.png", "b.jpg")] == [0, 60, 120]
    np.testing.assert_array_equal(cv2.imread(str(out / "grey.png"), cv2.IMREAD_UNCHANGED), pixels)


def test_video_frames_are_numbered_pictures(copy: Command, tmp_path: Path) -> None:
    shutil.copy(CLIP, tmp_path / "gate.mp4")
    write_picture(tmp_path / "gate-000003.jpg")
    copy("gate.mp4", "gate-000003.jpg", out="out/")
    expected = [f"gate-{index:06}.jpg" for index in range(7)]
    assert names_in(tmp_path / "out") == sorted([*expected, "gate-000003-2.jpg"])
    assert cv2.PSNR(cv2.imread(str(tmp_path / "out" / expected[5])), read_video(CLIP)[0][5]) > 30


def test_one_file_name_goes_to_the_first_frame(copy: Command, tmp_path: Path) -> None:
    (tmp_path / "out").mkdir()
    copy(SCENE, out="out/seen.png")
    assert names_in(tmp_path / "out") == ["seen-000001.png", "seen-000002.png", "seen.png"]
    assert (tmp_path / "out" / "seen.png").read_bytes().startswith(b"\x89PNG")


def test_no_input_picture_is_overwritten_even_before_it_is_read(
    copy: Command, tmp_path: Path
) -> None:
    for name, level in {"a.bmp": 0, "a-2.png": 60, "a.png": 120}.items():
        write_picture(tmp_path / "in" / name, level)
    before = {path: path.read_bytes() for path in (tmp_path / "in").iterdir()}
    copy("in", out="in/")
    assert {path: path.read_bytes() for path in before} == before
    assert len(names_in(tmp_path / "in")) == 6


@pytest.mark.parametrize("name", ["input.mp4", "input.png"])
def test_an_output_that_is_the_source_is_refused(copy: Command, tmp_path: Path, name: str) -> None:
    shutil.copy(CLIP, tmp_path / "input.mp4")
    write_picture(tmp_path / "input.png")
    before = (tmp_path / name).read_bytes()
    assert f"{name}: is also a source" in copy(name, out=f"./{name}", status=2).stderr
    assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize("target", ["absent/out.mp4", "absent/out.jpg", "copy.yaml/pictures/"])
def test_a_target_that_cannot_be_written_is_refused_before_the_first_frame(
    copy: Command, target: str
) -> None:
    result = copy(SCENE, out=target, status=2)
    assert f"{target}: cannot be" in result.stderr
    assert result.records == []
