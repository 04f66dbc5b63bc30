"""What the kernels should give, in plain NumPy."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Values = NDArray[Any]
_LUMA_WEIGHTS = {"bt601-limited": (0.299, 0.114), "bt709-limited": (0.2126, 0.0722)}


def expect(what: str, found: ArrayLike, wanted: ArrayLike, tolerance: float = 0) -> None:
    one, other = np.asarray(found, np.float64), np.asarray(wanted, np.float64)
    if one.shape != other.shape:
        raise AssertionError(f"{what}: the shape is {one.shape}, and should be {other.shape}")
    if wrong := np.count_nonzero(~(np.abs(one - other) <= tolerance)):
        worst = np.abs(one - other).max()
        raise AssertionError(f"{what}: {wrong} of {one.size} values are off, by up to {worst:g}")


def nv12_to_rgb(luma: Values, chroma: Values, color: str) -> Values:
    """For the limited range."""
    red_weight, blue_weight = _LUMA_WEIGHTS[color]
    y = (luma - 16.0) * 255 / 219
    u, v = np.moveaxis((chroma.repeat(2, 0).repeat(2, 1) - 128.0) * 255 / 224, -1, 0)
    red, blue = y + (2 - 2 * red_weight) * v, y + (2 - 2 * blue_weight) * u
    green = (y - red_weight * red - blue_weight * blue) / (1 - red_weight - blue_weight)
    return np.dstack([red, green, blue]).clip(0, 255)


def resized(picture: Values, width: int, height: int) -> Values:
    """Bilinear, between the pixels' centres."""
    values = picture.astype(np.float64)
    for axis, size in enumerate((height, width)):
        last = values.shape[axis] - 1
        at = ((np.arange(size) + 0.5) * (last + 1) / size - 0.5).clip(0, last)
        before = at.astype(int)
        share = (at - before).reshape(-1, *[1] * (values.ndim - axis - 1))
        after = values.take(np.minimum(before + 1, last), axis)
        values = values.take(before, axis) * (1 - share) + after * share
    return values


def corners(centred: Values) -> Values:
    centres, halves = centred[:, :2], centred[:, 2:4] / 2
    return np.hstack([centres - halves, centres + halves])


def overlaps(box: Values, boxes: Values) -> Values:
    sides = (np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])).clip(0)
    shared, areas = sides.prod(1), (boxes[:, 2:] - boxes[:, :2]).prod(1)
    return np.asarray(shared / ((box[2:] - box[:2]).prod() + areas - shared))


def kept_rows(rows: Values, classes: int, conf: float = 0.25, iou: float = 0.45) -> Values:
    """The rows of a v8 head that greedy suppression keeps, best first."""
    scores = rows[:, 4 : 4 + classes]
    order = np.argsort(-scores.max(1), kind="stable")
    waiting, kept = order[scores.max(1)[order] > conf], []
    boxes, kinds = corners(rows), scores.argmax(1)
    while waiting.size:
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        rivals = (kinds[waiting] == kinds[best]) & (overlaps(boxes[best], boxes[waiting]) > iou)
        waiting = waiting[~rivals]
    return rows[kept]
