"""The shipped masks, against enlarging every logit with OpenCV."""

import cv2
import numpy as np
import pytest

import heads
import kernhost as kh
from heads import ODD_SHAPES, blank
from references import corners, mask_from_runs

pytestmark = pytest.mark.usefixtures("device")

CLASSES, COEFFICIENTS = 3, 8


def prototypes_for(seed, width=80, height=80, blur=2.0):
    noise = np.random.default_rng(seed).normal(0, 1, (COEFFICIENTS, height, width))
    return np.float32([cv2.GaussianBlur(plane, (0, 0), blur) * 4 * blur for plane in noise])


def enlarged_logits(coefficients, prototypes, height, width):
    logits = np.tensordot(np.float64(coefficients), prototypes, 1)
    gain = min(logits.shape[0] / height, logits.shape[1] / width)
    gaps = [
        (side - pixels * gain) / 2
        for side, pixels in zip(logits.shape, (height, width), strict=True)
    ]
    window = [
        slice(round(gap - 0.1), side - round(gap + 0.1))
        for gap, side in zip(gaps, logits.shape, strict=True)
    ]
    return cv2.resize(logits[tuple(window)], (width, height))


def check(result, kept, prototypes, size=(320, 320)):
    """Pixels may differ only where the logit is zero to within float32's rounding."""
    shape = result.record["height"], result.record["width"]
    boxes = heads.to_picture(corners(kept[:, :4]), heads.transform_for(shape, *size))
    expected = []
    for row, box in zip(kept, boxes.clip(0, shape[::-1] * 2), strict=True):
        # A corner may be a half to the last bit, so round the record's own, which is held to ours.
        same = [
            each["box"] for each in result.detections if np.allclose(each["box"], box, atol=1e-3)
        ]
        x1, y1, x2, y2 = np.round(same[0] if same else box).astype(int)
        logits = np.full(shape, -1.0)
        whole = enlarged_logits(row[-COEFFICIENTS:], prototypes, *shape)
        logits[y1:y2, x1:x2] = whole[y1:y2, x1:x2]
        if (logits > 0).any():
            expected.append((box, logits))
    assert len(result.detections) == len(expected) > 0
    for found, (box, logits) in zip(result.detections, expected, strict=True):
        np.testing.assert_allclose(found["box"], box, atol=1e-3)
        assert min(found["mask_rle"][1:]) > 0
        wrong = mask_from_runs(found["mask_rle"], shape) != (logits > 0)
        assert np.abs(logits[wrong]).max(initial=0) < 1e-3


def arrays_for(shape, head, prototypes, size=(320, 320)):
    return {"output0": head, "output1": prototypes, "transform": heads.transform_for(shape, *size)}


def one_anchor(box, coefficient=1):
    rows = np.zeros((2100, 4 + CLASSES + COEFFICIENTS), np.float32)
    rows[0, :5], rows[0, -1] = [*box, 0.9], coefficient
    return rows


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_masks_sit_on_their_objects_whatever_the_padding(dtype):
    runner = kh.testing.Runner("segment", {"size": 320})
    for seed, shape in enumerate([*ODD_SHAPES, (320, 320), (45, 31)]):
        rows = heads.anchors(seed, 2100, CLASSES, COEFFICIENTS, objects=8).astype(dtype)
        prototypes = prototypes_for(seed).astype(dtype)
        result = runner.run(blank(shape), arrays_for(shape, rows.T, prototypes))
        check(result, heads.kept_anchors(np.float32(rows), CLASSES), prototypes)
    assert runner.recordings == 1


def test_a_batch_of_mixed_sizes_with_an_end_to_end_head_that_is_not_square():
    size, cases = (416, 256), []
    for seed, shape in enumerate(ODD_SHAPES[:3]):
        kept = heads.kept_anchors(heads.anchors(seed, 50, CLASSES, COEFFICIENTS, 256), CLASSES)
        head, prototypes = heads.end_to_end(kept, CLASSES), prototypes_for(seed, 104, 64)
        cases.append((kept, arrays_for(shape, head, prototypes, size)))
    stacked = {name: [arrays[name] for _, arrays in cases] for name in cases[0][1]}
    runner = kh.testing.Runner("segment", {"size": size})
    results = runner.run_batch([blank(shape) for shape in ODD_SHAPES[:3]], stacked)
    for result, (kept, arrays) in zip(results, cases, strict=True):
        check(result, kept, arrays["output1"], size)


@pytest.mark.parametrize("shape", [(1300, 1300), (700, 700), (90, 90)])
def test_a_ragged_mask_as_large_as_the_picture(shape):
    rows, prototypes = one_anchor([320, 320, 700, 700]), prototypes_for(0, 160, 160, blur=0.5)
    runner = kh.testing.Runner("segment", {"head": "v8"})
    result = runner.run(blank(shape), arrays_for(shape, rows.T, prototypes, (640, 640)))
    check(result, rows[:1], prototypes, (640, 640))


@pytest.mark.parametrize(
    ("box", "runs"),
    [
        ([160, 160, 400, 400], [0, 320 * 320]),
        ([160, 15, 400, 10], [3200, 3200, 320 * 300]),
        ([10.2, 1, 6, 2], [7, 6, 314, 6, 320 * 319 - 13]),
        ([318, 319, 8, 2], [320 * 319 - 6, 6, 314, 6]),
        ([-0.6, -0.6, 3.2, 3.2], [0, 1, 320 * 320 - 1]),
    ],
)
def test_a_mask_fills_its_box_and_never_spills_out(box, runs):
    arrays = arrays_for((320, 320), one_anchor(box).T, np.ones((COEFFICIENTS, 80, 80), np.float32))
    result = kh.testing.Runner("segment", {"size": 320}).run(blank((320, 320)), arrays)
    assert [each["mask_rle"] for each in result.detections] == [runs]


def test_a_stretched_input_takes_the_transform_as_it_is():
    rows, prototypes = one_anchor([160, 160, 320, 320]), prototypes_for(0)
    arrays = {
        "output0": rows.T,
        "output1": prototypes,
        "transform": np.float32([[0.5, 0, 0], [0, 2, 0]]),
    }
    (found,) = kh.testing.Runner("segment", {"size": 320}).run(blank((160, 640)), arrays).detections
    logits = cv2.resize(prototypes[-1], (640, 160))
    wrong = mask_from_runs(found["mask_rle"], (160, 640)) != (logits > 0)
    assert np.abs(logits[wrong]).max(initial=0) < 1e-3


def test_empty_masks_are_dropped_from_any_number_of_detections():
    rows = np.zeros((2100, 4 + CLASSES + COEFFICIENTS), np.float32)
    rows[:700, :2] = np.mgrid[5:315:10, 5:315:10].reshape(2, -1).T[:700]
    rows[:700, 2:4], rows[:700, 4] = 2, np.linspace(0.9, 0.3, 700)
    rows[:700, -1] = np.where(np.arange(700) % 3, 1, -1)
    arrays = arrays_for((320, 320), rows.T, np.ones((COEFFICIENTS, 80, 80), np.float32))
    runner = kh.testing.Runner("segment", {"size": 320, "max_det": 1000})
    found = runner.run(blank((320, 320)), arrays).detections
    starts = [(y - 1) * 320 + x - 1 for x, y in rows[rows[:, -1] > 0, :2]]
    assert [each["mask_rle"][:4] for each in found] == [[start, 2, 318, 2] for start in starts]


def test_masks_follow_their_detections_through_a_python_stage(write):
    write("thin.py", """
        import kernhost as kh

        @kh.stage
        def thin(frame):
            frame.detections.keep([3, 1])
            frame.meta["seen"] = [each.columns["mask_rle"] for each in frame.detections]
    """)  # fmt: skip
    rows, shape = heads.anchors(0, 2100, CLASSES, COEFFICIENTS), (320, 320)
    arrays = arrays_for(shape, rows.T, prototypes_for(0))
    every = kh.testing.Runner("segment", {"size": 320}).run(blank(shape), arrays).detections
    pipeline = write("p.yaml", "stages: [{script: segment, params: {size: 320}}, script: thin.py]")
    result = kh.testing.Runner(pipeline).run(blank(shape), arrays)
    assert result.detections == [every[1], every[3]]
    assert result.meta["seen"] == [every[3]["mask_rle"], every[1]["mask_rle"]]


def test_masks_with_no_room_are_null_with_a_warning_and_the_run_goes_on(run, tmp_path):
    rows = heads.anchors(0, 2100, CLASSES, COEFFICIENTS)
    model = heads.constant_model(tmp_path / "m.onnx", [prototypes_for(0), rows.T])
    options = ["segment", "--model", model, "--source", "scene:frames=2"]
    every = [each["mask_rle"] for each in run(*options).records[1]["detections"]]
    finished = run(*options, "--set", f"detect.max_runs={len(every[0]) + len(every[1])}")
    masks = [each["mask_rle"] for each in finished.records[1]["detections"]]
    assert masks == every[:2] + [None] * (len(every) - 2)
    assert f"'mask_rle' is null in {len(every) - 2} detections" in finished.stderr
    assert "max_runs" in finished.stderr


def test_the_default_has_room_for_300_masks_as_tall_as_an_upright_4k_frame():
    height, width = 3840, 2160
    rows = np.zeros((300, 6 + COEFFICIENTS), np.float32)
    rows[:] = [150, 0, 152, 320, 0.9, 0, *[1] * COEFFICIENTS]
    arrays = arrays_for((height, width), rows, np.ones((COEFFICIENTS, 80, 80), np.float32))
    runner = kh.testing.Runner("segment", {"size": 320}, check_replay=False)
    masks = [each["mask_rle"] for each in runner.run(blank((height, width)), arrays).detections]
    strip = [960, *[24, width - 24] * (height - 1), 24, width - 984]
    assert [mask == strip for mask in masks] == [True] * 300
