"""Plain NumPy and OpenCV versions of what the shipped kernels do."""

import sys
from pathlib import Path

import cv2
import numpy as np

ROOT = Path(__file__).parents[2]
CACHE = Path(sys.base_prefix).parents[2]
SHAPES = ROOT / "models/shapes.onnx"
CLIPS = ROOT / "tests/fixtures/media"
LUMA_WEIGHTS = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}


def noise(height, width, channels=3, seed=0):
    shape = (height, width, channels) if channels else (height, width)
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def rgb_to_yuv(rgb, color):
    """Unrounded levels, from the standards' definitions."""
    matrix, level_range = color.split("-")
    red_weight, blue_weight = LUMA_WEIGHTS[matrix]
    red, green, blue = np.moveaxis(np.asarray(rgb) / 255, -1, 0)
    luma = red_weight * red + (1 - red_weight - blue_weight) * green + blue_weight * blue
    u, v = (blue - luma) / (2 - 2 * blue_weight), (red - luma) / (2 - 2 * red_weight)
    black, luma_span, chroma_span = (16, 219, 224) if level_range == "limited" else (0, 255, 255)
    return np.stack([black + luma_span * luma, 128 + chroma_span * u, 128 + chroma_span * v], -1)


def yuv_planes(rgb, format, color="bt601-limited"):
    y, u, v = np.moveaxis(rgb_to_yuv(rgb, color).round().clip(0, 255).astype(np.uint8), -1, 0)
    down, across = {"yuv444p": (1, 1), "yuv422p": (1, 2)}.get(format, (2, 2))
    u, v = u[::down, ::across], v[::down, ::across]
    return [y, np.dstack([u, v])] if format == "nv12" else [y, u, v]


def letterbox(rgb, width, height, yolox=False):
    """The tensor, and the 2x3 transform."""
    h, w = rgb.shape[:2]
    ratio = min(height / h, width / w)
    new_w, new_h = (max(1, int(side * ratio) if yolox else round(side * ratio)) for side in (w, h))
    left, top = (0, 0) if yolox else ((width - new_w) // 2, (height - new_h) // 2)
    canvas = np.full((height, width, 3), 114, np.uint8)
    canvas[top : top + new_h, left : left + new_w] = cv2.resize(rgb, (new_w, new_h))
    tensor = canvas.transpose(2, 0, 1).astype(np.float32)
    transform = np.float32([[ratio, 0, left], [0, ratio, top]])
    return (tensor[::-1] if yolox else tensor / np.float32(255)), transform


def overlap(box, boxes):
    box, boxes = np.float32(box), np.float32(boxes).reshape(-1, 4)
    sides = np.maximum(np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2]), 0)
    shared = sides.prod(axis=1)
    with np.errstate(invalid="ignore"):
        return shared / (
            (box[2:] - box[:2]).prod() + (boxes[:, 2:] - boxes[:, :2]).prod(1) - shared
        )


def nms(boxes, scores, class_ids, conf, iou, max_det=300, agnostic=False):
    """The rows kept, best first."""
    waiting = np.argsort(-scores, kind="stable")
    waiting = waiting[scores[waiting] > np.float32(conf)]
    kept = []
    while waiting.size and len(kept) < max_det:
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        rivals = agnostic | (class_ids[waiting] == class_ids[best])
        waiting = waiting[~(rivals & (overlap(boxes[best], boxes[waiting]) > np.float32(iou)))]
    return np.array(kept, int)


def corners(centred):
    return np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])


def mask_from_runs(runs, shape):
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(shape)


def found_share(detections, truth, min_overlap=0.7):
    """The share of the scene's true objects that a detection of the right class covers."""
    return np.mean(
        [
            any(
                each["class_id"] == true.class_id and overlap(true.box, each["box"]) > min_overlap
                for each in detections
            )
            for true in truth
        ]
    )
