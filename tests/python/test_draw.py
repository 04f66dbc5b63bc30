"""The shipped drawing."""

import numpy as np
import pytest

import _kernhost
import kernhost as kh
from references import noise, yuv_planes

pytestmark = pytest.mark.usefixtures("device")

BLACK = np.zeros((120, 200, 3), np.uint8)


@pytest.fixture
def draw(write):
    write("given.py", """
        import kernhost as kh

        @kh.stage
        def given(frame):
            rows = frame["rows"].numpy()
            found = frame.set_detections(rows[:, :4], rows[:, 4], rows[:, 5], ["cat", "cafe bar"])
            for name in ("track_id", "keypoints", "obb"):
                if name in frame:
                    values = frame[name]
                    found.add_column(name, values.dtype, values.shape[1:])[: len(rows)] = values
            if "runs" in frame:
                found.add_list_column("mask_rle", len(frame["runs"]))[...] = frame["runs"]
                found["mask_rle"][: len(rows)] = frame["ranges"]
    """)  # fmt: skip
    pipeline = write("p.yaml", "stages: [{script: given.py}, {script: draw}]")

    def draw(picture, rows, columns=(), **params):
        runner = kh.testing.Runner(pipeline, {f"draw.{k}": v for k, v in params.items()})
        return runner.run(picture, dict(columns, rows=np.float32(rows).reshape(-1, 6))).to_rgb()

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


def check_tag(drawn, left, top, text):
    glyphs = np.load(f"{_kernhost.shipped_scripts()}/label_font.npy")
    ink = np.hstack([glyphs[ord(letter) - 32] for letter in text]).astype(int)[..., np.newaxis]
    tag = drawn[top : top + 16, left : left + ink.shape[1]].astype(int)
    ground = tag.min(axis=(0, 1))
    assert ground.any()
    np.testing.assert_array_equal(tag, ground + (255 - ground) * ink // 255)


@pytest.mark.parametrize(
    ("class_id", "text"), [(0, "cat 0.87"), (1, "cafe bar 0.87"), (123, "123 0.87")]
)
def test_the_label_spells_the_name_and_score(draw, class_id, text):
    drawn = draw(BLACK, [20, 30, 100, 90, 0.868, class_id])
    check_tag(drawn, 20, 14, text)
    np.testing.assert_array_equal(drawn[14, 20], drawn[50, 20])


def test_a_track_has_its_id_and_its_own_colour(draw):
    rows = [[20, 30, 60, 50, 0.9, 0], [20, 80, 60, 110, 0.5, 0]]
    drawn = draw(BLACK, rows, {"track_id": np.int32([7, 1024])})
    check_tag(drawn, 20, 14, "#7 cat 0.90")
    check_tag(drawn, 20, 64, "#1024 cat 0.50")
    assert (drawn[40, 20] != drawn[90, 20]).any()


def test_a_classifiers_labels_are_stacked(draw):
    drawn = draw(BLACK, [[0, 0, 200, 120, 0.7, 0], [0, 0, 200, 120, 0.2, 1]])
    check_tag(drawn, 0, 0, "cat 0.70")
    check_tag(drawn[:, 8:], 0, 16, "afe bar 0.20")


@pytest.mark.parametrize("format", ["rgb", "nv12"])
def test_masks_are_tinted_once_by_the_best_that_covers_a_pixel(draw, format):
    rows, grain = (
        [[10, 10, 150, 100, 0.9, 0], [60, 40, 190, 116, 0.5, 1]],
        1 if format == "rgb" else 2,
    )
    inside = [outline(*box[:4], 200) & ~outline(*box[:4]) for box in rows]
    masks = [
        each & (noise(120, 200, 0, seed)[::grain, ::grain] > 127).repeat(grain, 0).repeat(grain, 1)
        for seed, each in enumerate(inside)
    ]
    runs = [
        np.diff(np.flatnonzero(np.diff(mask.ravel())) + 1, prepend=0, append=mask.size)
        for mask in masks
    ]
    columns = {
        "runs": np.int32(np.hstack(runs)),
        "ranges": np.int32([[0, len(runs[0])], [len(runs[0]), len(runs[1])]]),
    }
    grey = BLACK + 100
    picture = grey if format == "rgb" else kh.Frame.from_numpy(yuv_planes(grey, format), format)
    expected = draw(picture, rows, labels=False).astype(int)
    clear = ~outline(*rows[0][:4]) & ~outline(*rows[1][:4])
    for mask, (x, y, *_) in zip(masks[::-1], rows[::-1], strict=True):
        expected[mask & clear] = (100 + expected[y, x]) // 2
    assert np.abs(draw(picture, rows, columns, labels=False) - expected).max() <= 2 * (grain - 1)


def distances(a, b):
    """From each pixel's centre to a line's nearest point."""
    offsets, line = np.mgrid[:200, :120].T + 0.5 - a, np.subtract(b, a)
    along = (offsets @ line / max(line @ line, 1e-9)).clip(0, 1)
    return np.linalg.norm(offsets - along[..., np.newaxis] * line, axis=2)


def test_an_oriented_box_is_outlined_and_tagged_at_its_top(draw):
    angle, box = 0.5, {"obb": np.float32([[100, 70, 90, 40, 0.5]])}
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    points = np.array([[45, 20], [45, -20], [-45, -20], [-45, 20]]) @ turn + [100, 70]
    nearest = np.min([distances(points[k - 1], points[k]) for k in range(4)], axis=0)
    painted = draw(BLACK, [50, 30, 150, 110, 0.9, 0], box, labels=False).any(axis=2)
    assert painted[nearest < 0.999].all()
    assert not painted[nearest > 1.001].any()
    check_tag(draw(BLACK, [50, 30, 150, 110, 0.9, 0], box), 70, 14, "cat 0.90")


def test_a_skeleton_joins_the_visible_keypoints(draw):
    points = np.zeros((1, 17, 3), np.float32)
    points[0, [5, 7, 9, 16]] = [[30, 20, 0.9], [80, 61, 0.8], [20, 100, 0.4], [150, 90, 0.6]]
    drawn = draw(BLACK, [0, 0, 0, 0, 0.9, 0], {"keypoints": points}, labels=False)
    dots = np.any([distances(xy, xy) <= 2 for xy in points[0, [5, 7, 16], :2]], axis=0)
    np.testing.assert_array_equal((drawn == 255).all(axis=2), dots)
    np.testing.assert_array_equal(drawn.any(axis=2), dots | (distances([30, 20], [80, 61]) <= 1))


def test_yuv_pictures_get_the_same_drawing(draw):
    rows = [[21, 31, 99, 93, 0.9, 0], [150, 0, 200, 119, 0.5, 1]]
    frame = kh.Frame.from_numpy(yuv_planes(BLACK, "nv12"), "nv12")
    difference = draw(frame, rows, labels=False).astype(int) - draw(BLACK, rows, labels=False)
    assert np.abs(difference).max() <= 2


def test_wild_boxes_and_tiny_pictures_stay_in_bounds(draw):
    rows = [[-1e9, np.nan, 1e9, np.inf, np.nan, -1], [3, 3, 1, 1, 5, 2**20]]
    assert draw(noise(3, 5), rows).shape == (3, 5, 3)
    wild = np.float32([np.nan, -np.inf, 1e30, 2, 1, 0, -5] * 30)
    columns = {"keypoints": wild[:102].reshape(2, 17, 3), "obb": wild[:10].reshape(2, 5)}
    columns |= {"runs": np.int32([-4, 2**30, 9]), "ranges": np.int32([[0, 3], [2, 2**30]])}
    assert draw(noise(3, 5), rows, columns | {"track_id": np.int32([-9, 2**31 - 1])}).shape == (
        3,
        5,
        3,
    )
    np.testing.assert_array_equal(draw(noise(3, 5), []), noise(3, 5))
