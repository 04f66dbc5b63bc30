"""A run's status when a source is cut short or damaged. The containers' cases are in C++."""

import shutil

import pytest

from test_sources import CLIPS, FRAMES


@pytest.fixture
def read(run, write, tmp_path):
    """Runs no stages on the given sources, beside a video that was cut and a folder with a gap."""
    write("none.yaml", "version: 1\nstages: []\n")
    whole = (CLIPS / "mjpeg.avi").read_bytes()
    (tmp_path / "cut.avi").write_bytes(whole[: len(whole) * 85 // 100])
    write("in/2.jpg", "not a picture")
    for name in "13":
        shutil.copy(CLIPS / "cmyk.jpg", tmp_path / f"in/{name}.jpg")
    return lambda *arguments, status: run("none.yaml", "--source", *arguments, status=status)


def test_other_sources_go_on_and_each_failure_is_named(read):
    done = read("cut.avi", "--source", "in", "--source", str(CLIPS / "hevc.mp4"), status=1)
    assert sum("hevc" in each["source"] for each in done.records) == FRAMES
    assert "cut.avi: the video is damaged or cut short; 5 of 7 frames" in done.stderr
    assert "in: 2 of 3 pictures could be read whole" in done.stderr


@pytest.mark.parametrize(
    ("source", "frames", "status"), [("cut.avi", 3, 0), ("in", 1, 0), ("in", 2, 1)]
)
def test_only_damage_among_the_frames_asked_for_counts(read, source, frames, status):
    assert len(read(source, "--max-frames", str(frames), status=status).records) == frames


def test_a_loop_goes_on_past_the_cut_and_fails_at_its_end(read):
    assert len(read("cut.avi", "--loop", "--max-frames", "12", status=1).records) == 12
