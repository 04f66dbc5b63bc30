"""The shipped decoding and NMS, exactly against a plain reference."""

import numpy as np
import pytest

import kernhost as kh
import references
from references import corners

pytestmark = pytest.mark.usefixtures("device")

PICTURE = np.zeros((640, 640), np.uint8)


def crowded(random, rows, classes):
    """Boxes in clusters, so that classes overlap; coarse scores, so that many are tied."""
    clusters = random.uniform([50, 50, 20, 20], [590, 590, 100, 100], (60, 4))
    centred = (clusters[random.integers(0, 60, rows)] + random.normal(0, 6, (rows, 4))).round()
    return np.float32(np.abs(centred)), np.float32(random.integers(0, 64, (rows, classes)) / 64)


def check(result, boxes, scores, class_ids, kept, atol=0):
    found = result.detections
    assert [each["class_id"] for each in found] == class_ids[kept].tolist()
    np.testing.assert_array_equal(np.float32([each["score"] for each in found]), scores[kept])
    got = np.float32([each["box"] for each in found]).reshape(-1, 4)
    np.testing.assert_allclose(got, boxes[kept].clip(0, 640), rtol=0, atol=atol)


def suppress(runner, boxes, scores, class_ids, **more):
    columns = {"boxes": np.float32(boxes), "scores": np.float32(scores)}
    arrays = {f"candidates.{name}": column for name, column in columns.items()}
    return runner.run(PICTURE, {**arrays, "candidates.class_ids": np.int32(class_ids), **more})


@pytest.mark.parametrize(
    "params",
    [
        {"conf": 0.25, "iou": 0.45},
        {"conf": 0.5, "iou": 0.7, "max_det": 2000},
        {"conf": 0.0, "iou": 0.1, "agnostic": True},
        {"conf": 0.9, "iou": 0.0, "max_det": 7},
    ],
)
def test_nms_equals_the_reference(params):
    runner = kh.testing.Runner("nms", params)
    for rows in (1, 31, 33, 300, 512, 513, 700, 1025, 5000, 25200):
        random = np.random.default_rng(rows)
        centred, scores = crowded(random, rows, 1)
        case = corners(centred), scores[:, 0], random.integers(0, 3, rows)
        check(suppress(runner, *case), *case, references.nms(*case, **params))


def test_no_candidate_is_dropped_however_many_there_are():
    cells = np.float32(np.mgrid[0:630:4.2, 0:630:3.75].reshape(2, -1).T)
    boxes, scores = np.hstack([cells, cells + 2]), np.full(25200, 0.5, np.float32)
    scores[-1] = 0.9
    result = suppress(kh.testing.Runner("nms", {"max_det": 25200}), boxes, scores, [0] * 25200)
    check(result, boxes, scores, np.zeros(25200, int), np.roll(np.arange(25200), 1))


def test_an_overlap_equal_to_the_threshold_and_empty_boxes_survive():
    boxes = [[0, 0, 10, 10], [0, 0, 10, 5], [20, 20, 20, 20], [20, 20, 20, 20], [0, 0, 10, 6]]
    runner = kh.testing.Runner("nms", {"iou": 0.5})
    result = suppress(runner, boxes, [0.9, 0.8, 0.7, 0.7, 0.6], [0] * 5)
    assert [each["box"] for each in result.detections] == boxes[:4]


@pytest.mark.parametrize(("part", "whole"), [(9, 20), (1, 3), (7, 10), (5, 7)])
def test_the_threshold_is_exact_to_the_last_bit(part, whole):
    boxes, overlap = [[0, 0, 13, whole], [0, 0, 13, part]], np.float32(part) / np.float32(whole)
    for iou, kept in [(overlap, 2), (np.nextafter(overlap, np.float32(0)), 1)]:
        runner = kh.testing.Runner("nms", {"iou": float(iou)})
        assert len(suppress(runner, boxes, [0.9, 0.8], [0, 0]).detections) == kept


def test_values_that_are_not_finite_give_valid_records():
    boxes = [[0, 0, 5, 5], [np.nan, 0, np.inf, 5], [10, 10, 20, 20]]
    result = suppress(kh.testing.Runner("nms"), boxes, [np.nan, 0.9, 0.8], [0, 0, 0])
    assert [each["box"] for each in result.detections] == [[0, 0, 640, 5], [10, 10, 20, 20]]


def test_boxes_go_back_through_the_transform_and_are_clipped():
    transform = np.float32([[0.5, 0, 10], [0, 0.25, 40]])
    result = suppress(kh.testing.Runner("nms"), [[0, 50, 110, 400]], [1], [0], transform=transform)
    assert result.detections[0]["box"] == [0, 40, 200, 640]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_v8_heads(dtype):
    runner = kh.testing.Runner("detect")
    for seed in range(3):
        centred, classes = crowded(np.random.default_rng(seed), 8400, 80)
        result = runner.run(PICTURE, {"output0": np.hstack([centred, classes]).T.astype(dtype)})
        case = corners(centred), classes.max(1), classes.argmax(1)
        check(result, *case, references.nms(*case, 0.25, 0.45))
    labels = {each["class_id"]: each["label"] for each in result.detections}
    assert (labels[0], labels[5]) == ("person", "bus")


@pytest.mark.parametrize("classes", [1, 80])
def test_v5_heads_of_25200_candidates(classes):
    centred, scores = crowded(np.random.default_rng(0), 25200, 1 + classes)
    head = np.hstack([centred, scores])[np.newaxis]
    result = kh.testing.Runner("detect", {"conf": 0.01}).run(PICTURE, {"output0": head})
    case = corners(centred), scores[:, 0] * scores[:, 1:].max(1), scores[:, 1:].argmax(1)
    check(result, *case, references.nms(*case, 0.01, 0.45))


def test_yolox_heads_on_an_input_that_is_not_square():
    cells = np.float32(
        [(x, y, s) for s in (8, 16, 32) for y in range(320 // s) for x in range(640 // s)]
    )
    random = np.random.default_rng(0)
    head = np.float32(random.uniform(0, 1, (len(cells), 8)))
    head[:, 4] *= random.random(len(cells)) < 0.05
    head[-1, 4:] = 0.5, 0, 0.5, 0  # Exactly conf, which YOLOX keeps.
    result = kh.testing.Runner("detect", {"size": [640, 320]}).run(PICTURE, {"output0": head})

    centred = np.hstack([head[:, :2] + cells[:, :2], np.exp(head[:, 2:4])]) * cells[:, 2:]
    case = corners(centred), head[:, 4] * head[:, 5:].max(1), head[:, 5:].argmax(1)
    check(result, *case, references.nms(*case, 0.2499999, 0.45), atol=1e-3)
    assert result.detections[-1]["score"] == 0.25


def test_end_to_end_heads_are_not_suppressed_again():
    head = np.zeros((300, 6), np.float32)
    head[:3] = [[1, 2, 30, 40, 0.9, 2], [1, 2, 30, 40, 0.8, 2], [5, 5, 9, 9, 0.2, 0]]
    result = kh.testing.Runner("detect", {"labels": list("abc")}).run(PICTURE, {"output0": head})
    assert [(each["label"], each["box"]) for each in result.detections] == [
        ("c", [1, 2, 30, 40])
    ] * 2


def test_each_frame_of_a_batch_has_its_own_detections():
    cases = [crowded(np.random.default_rng(seed), 8400, 2) for seed in range(3)]
    heads = np.stack([np.hstack(case).T for case in cases])
    results = kh.testing.Runner("detect").run_batch([PICTURE] * 3, {"output0": heads})
    for (centred, classes), result in zip(cases, results, strict=True):
        case = corners(centred), classes.max(1), classes.argmax(1)
        check(result, *case, references.nms(*case, 0.25, 0.45))


def test_labels_from_a_windows_text_file(tmp_path):
    (tmp_path / "names.txt").write_bytes('猫\r\n"dog"\r\n\r\n'.encode("utf-8-sig"))
    head = np.zeros((6, 8400), np.float32)
    head[4, 0], head[5, 1] = 0.9, 0.8
    runner = kh.testing.Runner("detect", {"labels": tmp_path / "names.txt"})
    result = runner.run(PICTURE, {"output0": head})
    assert [each["label"] for each in result.detections] == ["猫", '"dog"']


@pytest.mark.parametrize(
    ("params", "shape", "words"),
    [
        ({}, (100, 9), "no known head .* set the param 'head'"),
        ({"head": "yolox"}, (100, 9), "cannot be a yolox head"),
        ({"labels": ["a"]}, (6, 8400), "1 labels were given for 2 classes"),
        ({"conf": 25}, (6, 8400), "'conf' must be from 0 to 1"),
    ],
)
def test_mistakes_are_explained(params, shape, words):
    with pytest.raises(kh.InputError, match=words):
        kh.testing.Runner("detect", params).run(PICTURE, {"output0": np.zeros(shape, "float32")})


@pytest.mark.parametrize("copies", [100, 2000])
def test_of_identical_boxes_with_equal_scores_only_the_first_is_kept(copies):
    runner = kh.testing.Runner("nms", {"agnostic": True})
    result = suppress(runner, [[10, 10, 50, 50]] * copies, [0.5] * copies, np.arange(copies))
    assert [each["class_id"] for each in result.detections] == [0]


def test_half_precision_boxes_whose_areas_overflow_it():
    head = np.zeros((84, 8400), np.float16)
    head[:4, :37] = np.float16([[320], [320], [600], [500]]) + np.arange(37) / 2
    head[83, :37] = 0.9
    result = kh.testing.Runner("detect").run(PICTURE, {"output0": head})
    assert [each["box"] for each in result.detections] == [[20, 70, 620, 570]]


def test_boxes_go_back_by_the_whole_pixels_that_the_picture_was_moved(write):
    head = np.float32([[100, 150, 200, 250, 0.9, 0]])
    runner = kh.testing.Runner(write("p.yaml", "stages: [script: letterbox, script: detect]"))
    picture = np.zeros((427, 640), np.uint8)  # A gap of 213 rows.
    picture[44:144, 100:200] = 255
    result = runner.run(picture, {"output0": head})
    assert (result["images"][0] == 1).sum() == result["images"][0, 150:250, 100:200].sum() == 10000
    assert result.detections[0]["box"] == [100, 44, 200, 144]
