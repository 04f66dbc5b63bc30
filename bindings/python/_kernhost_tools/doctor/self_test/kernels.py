"""Each shipped script on made-up input. A test returns what it has shown, or raises."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import kernhost as kh
from kernhost.testing import Result, Runner

from .references import Values, corners, expect, kept_rows, nv12_to_rgb, resized

_SIDE, _ANCHORS, _CLASSES = 320, 2100, 3
_BLANK = np.zeros((_SIDE, _SIDE), np.uint8)


def _noise(*shape: int) -> Values:
    return np.random.default_rng(0).integers(16, 236, shape, np.uint8)


def _head(objects: int, extra: int = 0) -> Values:
    """A v8 head's rows, with whole-numbered boxes inside the picture."""
    random = np.random.default_rng(1)
    rows = random.normal(0, 1, (_ANCHORS, 4 + _CLASSES + extra))
    rows[:, :4] = 2 * random.integers([30, 30, 10, 10], [130, 130, 30, 30], (_ANCHORS, 4))
    rows[:, 4 : 4 + _CLASSES] = random.uniform(0, 0.2, (_ANCHORS, _CLASSES))
    good = random.permutation(_ANCHORS)[:objects]
    rows[good, 4 + good % _CLASSES] = random.uniform(0.3, 1, objects)
    return rows.astype(np.float32)


def _column(result: Result, name: str) -> Values:
    return np.array([each[name] for each in result.detections])


def _with_scripts(*names: str) -> Runner:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "pipeline.yaml")
        file.write_text(f"stages: [{', '.join(f'script: {name}' for name in names)}]")
        return Runner(file)


def _candidates(*boxes: list[float]) -> dict[str, Values]:
    return {
        "candidates.boxes": np.array(boxes, np.float32),
        "candidates.scores": np.linspace(0.9, 0.8, len(boxes), dtype=np.float32),
        "candidates.class_ids": np.zeros(len(boxes), np.int32),
    }


def _colours() -> str:
    luma, chroma = _noise(90, 160), _noise(45, 80, 2)
    frame = kh.Frame.from_numpy([luma, chroma], "nv12", "bt709-limited")
    expect("NV12 to RGB", frame.to_rgb(), nv12_to_rgb(luma, chroma, frame.color), 1)
    return "NV12 to RGB is within a level"


def _letterbox() -> str:
    picture = _noise(270, 480, 3)
    wanted = np.pad(resized(picture, _SIDE, 180), [(70, 70), (0, 0), (0, 0)], constant_values=114)
    for dtype in ("float32", "float16"):
        tensor = Runner("letterbox", {"size": _SIDE, "dtype": dtype}).run(picture)["images"]
        expect(dtype, tensor.astype(float) * 255, wanted.transpose(2, 0, 1), 1.1)
    return "float32 and float16 are within a level"


def _center_crop() -> str:
    picture = _noise(64, 96, 3)
    params = {"size": 64, "crop": 1, "mean": [0.5] * 3, "std": [0.25] * 3}
    tensor = Runner("center_crop", params).run(picture)["images"]
    expect("the crop", tensor, (picture[:, 16:80].transpose(2, 0, 1) / 255 - 0.5) / 0.25, 1e-5)
    return "the crop and its scaling are right"


def _detect() -> str:
    rows = _head(1500)
    kept = kept_rows(rows, _CLASSES)
    result = Runner("detect", {"size": _SIDE, "max_det": 1500}).run(_BLANK, {"output0": rows.T})
    expect("boxes", _column(result, "box"), corners(kept))
    expect("classes", _column(result, "class_id"), kept[:, 4:].argmax(1))
    return f"keeps the same {len(kept)} of 1500 candidates"


def _pose() -> str:
    rows = _head(20, 17 * 3)
    points = rows[:, 4 + _CLASSES :]
    points[:] = 160 + 20 * points
    result = Runner("pose", {"size": _SIDE, "kpt_shape": [17, 3]}).run(_BLANK, {"output0": rows.T})
    wanted = kept_rows(rows, _CLASSES)[:, 4 + _CLASSES :].reshape(-1, 17, 3)
    expect("keypoints", _column(result, "keypoints"), wanted, 1e-3)
    return f"the keypoints of {len(wanted)} objects are right"


def _obb() -> str:
    rows = _head(0, 1)
    # A long box, the same one with a lower score, and one across it.
    rows[:3, :5] = [[160, 160, 200, 20, score] for score in (0.9, 0.8, 0.7)]
    rows[:3, -1] = [0.25, 0.25, 1.5]
    result = Runner("obb", {"size": _SIDE}).run(_BLANK, {"output0": rows.T})
    expect("oriented boxes", _column(result, "obb"), rows[[0, 2]][:, [0, 1, 2, 3, -1]], 1e-4)
    return "a twin is suppressed, and a crossing box is not"


def _segment() -> str:
    rows = _head(6, 8)
    prototypes = np.random.default_rng(2).normal(0, 1, (8, 80, 80)).astype(np.float32)
    arrays = {"output0": rows.T, "output1": prototypes}
    result, kept = Runner("segment", {"size": _SIDE}).run(_BLANK, arrays), kept_rows(rows, _CLASSES)
    expect("boxes", _column(result, "box"), corners(kept))
    for found, row in zip(result.detections, kept, strict=True):
        x1, y1, x2, y2 = map(int, found["box"])
        whole = resized(np.tensordot(row[-8:], prototypes, 1), _SIDE, _SIDE)
        logits = np.full_like(whole, -1)
        logits[y1:y2, x1:x2] = whole[y1:y2, x1:x2]
        runs = found["mask_rle"]
        mask = np.repeat(np.arange(len(runs)) % 2, runs).reshape(whole.shape)
        certain = np.abs(logits) > 1e-3
        expect("a mask", mask[certain], logits[certain] > 0)
    return f"{len(kept)} masks are right"


def _classify() -> str:
    logits = np.random.default_rng(3).normal(0, 3, 1000).astype(np.float32)
    result = Runner("classify", {"activation": "softmax"}).run(_BLANK, {"output0": logits})
    best = np.argsort(-logits)[:5]
    expect("classes", _column(result, "class_id"), best)
    expect("scores", _column(result, "score"), np.exp(logits[best]) / np.exp(logits).sum(), 1e-5)
    return "the best five of 1000 classes are right"


def _track() -> str:
    runner, ids = _with_scripts("nms", "track"), []
    for step in range(10):
        boxes = [[4 * step, 20.0, 4 * step + 60, 80], [250 - 4 * step, 200.0, 310 - 4 * step, 260]]
        result = runner.run(_BLANK, _candidates(*boxes[:: 1 if step % 2 else -1]))
        from_the_top = sorted(result.detections, key=lambda each: each["box"][1])
        ids.append([each["track_id"] for each in from_the_top])
    expect("the count of tracks", len(set(ids[0])), 2)
    expect("track ids", ids, ids[:1] * len(ids))
    return "two moving objects keep their ids"


def _draw() -> str:
    picture = np.zeros((_SIDE, _SIDE, 3), np.uint8)
    drawn = _with_scripts("nms", "draw").run(picture, _candidates([100, 100, 220, 220])).to_rgb()
    painted = drawn.max(axis=2) > 0
    edges = [painted[100:220, 100], painted[100:220, 219], painted[219, 100:220]]
    expect("the outline", edges, np.ones((3, 120)))
    expect("the inside", painted[110:210, 110:210], np.zeros((100, 100)))
    return "a box is outlined, and no more"


TESTS: dict[str, Callable[[], str]] = {
    "colours": _colours,
    "letterbox": _letterbox,
    "center_crop": _center_crop,
    "detect": _detect,
    "pose": _pose,
    "obb": _obb,
    "segment": _segment,
    "classify": _classify,
    "track": _track,
    "draw": _draw,
}
