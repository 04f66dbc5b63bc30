"""The shipped drawing."""

import _kernhost
import numpy as np
import pytest
from references import noise, yuv_planes

import kernhost as kh

pytestmark = pytest.mark.usefixtures("device")

BLACK = np.zeros((120, 200, 3), np.uint8)


@pytest.fixture
def draw(write):
    write("given.py", """
        import kernhost as kh

        @kh.stage
        def given(frame):
            rows = frame["rows"].numpy()
            frame.set_detections(rows[:, :4], rows[:, 4], rows[:, 5], ["cat", "café 猫"])
    """)  # fmt: skip
    pipeline = write("p.yaml", "stages: [{script: given.py}, {script: draw}]")

    def draw(picture, rows, **params):
        runner = kh.testing.Runner(pipeline, {f"draw.{k}": v for k, v in params.items()})
        return runner.run(picture, {"rows": np.float32(rows).reshape(-1, 6)}).to_rgb()

    return draw


def outline(x1, y1, x2, y2, line=2):
    mask = np.zeros(BLACK.shape[:2], bool)
    mask[y1:y2, x1:x2] = True
    mask[y1 + line : y2 - line, x1 + line : x2 - line] = False
    return mask


def test_only_the_outline_is_painted(draw):
    drawn = draw(BLACK, [20, 30, 100, 90, 0.9, 0], labels=False, thickness=4)
    np.testing.assert_array_equal(drawn.any(axis=2), outline(20, 30, 100, 90, 4))


def test_the_better_detection_is_on_top_and_classes_differ_in_colour(draw):
    drawn = draw(BLACK, [[20, 30, 100, 90, 0.9, 0], [60, 10, 140, 60, 0.5, 1]], labels=False)
    better, worse = outline(20, 30, 100, 90), outline(60, 10, 140, 60)
    assert len(np.unique(drawn[better], axis=0)) == 1
    assert len(np.unique(drawn[better | worse], axis=0)) == 2


@pytest.mark.parametrize(
    ("class_id", "text"), [(0, "cat 0.87"), (1, "cafe ? 0.87"), (123, "123 0.87")]
)
def test_the_label_spells_the_name_and_score(draw, class_id, text):
    glyphs = np.load(f"{_kernhost.shipped_scripts()}/label_font.npy")
    ink = np.hstack([glyphs[ord(letter) - 32] for letter in text]).astype(int)[..., np.newaxis]
    drawn = draw(BLACK, [20, 30, 100, 90, 0.868, class_id]).astype(int)
    ground = drawn[50, 20]
    np.testing.assert_array_equal(
        drawn[14:30, 20 : 20 + ink.shape[1]], ground + (255 - ground) * ink // 255
    )


def test_yuv_pictures_get_the_same_drawing(draw):
    rows = [[21, 31, 99, 93, 0.9, 0], [150, 0, 200, 119, 0.5, 1]]
    frame = kh.Frame.from_numpy(yuv_planes(BLACK, "nv12"), "nv12")
    difference = draw(frame, rows, labels=False).astype(int) - draw(BLACK, rows, labels=False)
    assert np.abs(difference).max() <= 2


def test_wild_boxes_and_tiny_pictures_stay_in_bounds(draw):
    rows = [[-1e9, np.nan, 1e9, np.inf, np.nan, -1], [3, 3, 1, 1, 5, 2**20]]
    assert draw(noise(3, 5), rows).shape == (3, 5, 3)
    np.testing.assert_array_equal(draw(noise(3, 5), []), noise(3, 5))
