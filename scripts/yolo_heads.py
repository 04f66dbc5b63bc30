"""Tells which kind of YOLO a model is, from its metadata and the shape of its output."""

from collections.abc import Mapping
from typing import Any, Literal

import kernhost as kh

Head = Literal["yolox", "v5", "v8", "end2end"]
Size = tuple[int, int]

_STRIDE_SETS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32))
_USUAL_SIZE = 640


def chosen_model(name: str | None) -> kh.Model | None:
    """None when a Python stage stands in for the model."""
    return kh.model(name) if name or kh.models() else None


def input_size(model: kh.Model | None, size: int | Size | None) -> Size:
    """Width and height: as given, else the model's own, else what it was exported for."""
    if size is None:
        exported = model.metadata.get("imgsz") if model else None
        height, width = exported if isinstance(exported, list) else (_USUAL_SIZE, _USUAL_SIZE)
        shape = model.inputs[0].shape if model else ()
        if len(shape) == 4:
            height, width = shape[2] or height, shape[3] or width
        return width, height
    width, height = (size, size) if isinstance(size, int) else size
    if not (0 < width <= 16384 and 0 < height <= 16384):
        raise kh.InputError(f"size must be 1 to 16384 pixels a side, not {width}x{height}")
    return width, height


def cell_counts(size: Size) -> dict[int, tuple[int, ...]]:
    """The strides that give each possible number of grid cells."""
    return {
        sum(-(-size[0] // stride) * -(-size[1] // stride) for stride in strides): strides
        for strides in _STRIDE_SETS
    }


def recognise(shape: tuple[int, int], size: Size, metadata: Mapping[str, Any]) -> Head | None:
    """The layout of one frame's output, or None if it is none that is known."""
    rows, columns = shape
    export_options = metadata.get("args")
    nms_built_in = isinstance(export_options, dict) and export_options.get("nms")
    if metadata.get("end2end") is True or nms_built_in:
        return "end2end"
    cells = cell_counts(size)
    if columns in cells and rows > 4:
        return "v8"
    if rows % 3 == 0 and rows // 3 in cells and columns > 5:
        return "v5"
    if rows in cells and columns > 4:
        # Only Ultralytics stores names, and some of its exports are transposed.
        names = metadata.get("names") or ()
        return "v8" if len(names) == columns - 4 else "yolox"
    return "end2end" if columns == 6 else None


def head_of(model: kh.Model, size: Size) -> Head | None:
    """As far as can be told before the model has run."""
    shape = model.outputs[0].shape
    if len(shape) != 3 or shape[1] is None or shape[2] is None:
        return None
    return recognise((shape[1], shape[2]), size, model.metadata)
