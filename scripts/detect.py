"""Decodes a YOLO head into candidates, and suppresses them into detections.

The other tasks start the same way, through `Decoder`.
"""

import ctypes
from pathlib import Path
from typing import Any, NamedTuple

import class_names
import kernel_headers
import nms
import numpy as np
import yolo_heads
from yolo_heads import Head, Layout, Size

import kernhost as kh

kernels = kh.SourceModule(Path("kernels/detect.cu"), include_dirs=kernel_headers.FOLDERS)

_HEAD_NUMBERS = {"yolox": 0, "v5": 1, "v8": 2, "end2end": 3}


class HeadShape(ctypes.Structure):
    """The struct of that name in include/head.cuh."""

    _fields_ = tuple(
        (name, ctypes.c_int)
        for name in "is_half anchors channels channels_first rows_for_an_anchor first_extra".split()
    )


class Decoded(NamedTuple):
    """A head whose candidates are on the batch. `conf` and `iou` are what NMS needs for it."""

    tensor: kh.Array
    shape: HeadShape
    candidates: kh.Candidates
    conf: float
    iou: float


def floats(batch: kh.Batch, name: str) -> kh.Array:
    """The batch's array of that name, which a model made."""
    array = batch[name]
    if array.dtype.name not in ("float16", "float32"):
        raise kh.InputError(f"the array '{name}' holds {array.dtype}, not float32 or float16")
    return array


class Decoder:
    """The params that the tasks share, and what is known of the model or its stand-in.

    `params` has them by name, so a task's `setup` can pass its `locals()`.
    """

    def __init__(self, params: dict[str, Any], *tasks: str) -> None:
        nms.setup(params["conf"], params["iou"], params["max_det"])
        self.params = params
        self.model = model = yolo_heads.chosen_model(params["model"])
        self.metadata = model.metadata if model else {}
        self.labels = model.labels if model else None
        if params["labels"] is not None:
            self.labels = class_names.read(params["labels"])
        self._size = yolo_heads.input_size(model, params["size"])
        self._input_array = model.inputs[0].array if model else "images"
        self.array: str = params["input"] or "output0"
        self.description = f"the array '{self.array}'"
        self._has_others_channels = tasks[0] == "detect"
        if model is not None:
            yolo_heads.check_task(model, *tasks)
        if model is not None and not params["input"]:
            output = yolo_heads.head_tensor(model)
            self.array, self.description = output.array, f"{model.path}: its output '{output.name}'"

    def check(self, extra: int) -> None:
        """Finds before the first frame whatever mistakes the model's own shapes can show."""
        labels = self.labels
        if self.model is not None and not self.params["input"]:
            shape = yolo_heads.head_tensor(self.model).shape
            if None not in (*shape[1:], *self.model.inputs[0].shape[1:]):
                _, labels = self._layout(tuple(side or 1 for side in shape), self._size, extra)
        if labels:
            class_names.numbers(self.params["classes"], labels)

    def input_size(self, batch: kh.Batch) -> Size:
        if self.params["size"] is not None or self._input_array not in batch:
            return self._size
        height, width = batch[self._input_array].shape[-2:]
        return width, height

    def _layout(
        self, shape: tuple[int, ...], size: Size, extra: int
    ) -> tuple[Layout, tuple[str, ...] | None]:
        layout = yolo_heads.layout_of(
            self.description, shape, size, self.metadata, self.params["head"], extra
        )
        labels = self.labels
        named = yolo_heads.named_classes(self.metadata)
        if layout.head == "end2end":
            # Its rows hold class numbers, so only the metadata can tell how many classes it has.
            if labels and named and len(labels) != named:
                problem = class_names.miscount(self.params["labels"], labels, named)
                raise kh.InputError(f"{problem}; check the param 'labels'")
            return layout, labels
        if self._has_others_channels and 0 < named < layout.classes:
            layout = layout._replace(classes=named)  # Masks or keypoints follow.
        if labels and len(labels) != layout.classes and (self.params["labels"] or extra):
            raise kh.InputError(
                f"{class_names.miscount(self.params['labels'], labels, layout.classes)}; check the "
                "params 'labels' and 'head', and for a pose model use 'pose' and its 'kpt_shape'"
            )
        is_coco = labels is None and layout.classes == len(class_names.COCO)
        return layout, class_names.COCO if is_coco else labels

    def decode(self, batch: kh.Batch, extra: int) -> Decoded:
        """Makes the batch's candidates. `extra` counts the channels after the classes."""
        params, tensor, size = self.params, floats(batch, self.array), self.input_size(batch)
        layout, labels = self._layout(tensor.shape[1:], size, extra)
        conf, iou, anchors, offers = params["conf"], params["iou"], layout.anchors, 1
        if layout.head == "end2end":
            iou = 1  # The model has suppressed already; nothing overlaps by more than this.
            if params["classes"] is not None:
                anchors = min(anchors, params["max_det"])  # Its rows are cut before the filter.
        elif params["multi_label"]:
            offers = layout.classes
        if layout.head == "yolox":
            conf = float(np.nextafter(np.float32(conf), np.float32(0)))  # It keeps a score of conf.

        shape = HeadShape(tensor.dtype == np.float16, layout.anchors, layout.channels,
                          layout.channels_first, offers, layout.channels - extra)  # fmt: skip
        out = batch.new_candidates(anchors * offers, labels)
        kernels.decode(tensor, shape, _HEAD_NUMBERS[layout.head], out.capacity, layout.classes,
                       conf, size, layout.finest_stride, out.boxes, out.scores, out.class_ids,
                       threads=(out.capacity, 1, len(batch)), block=64)  # fmt: skip
        return Decoded(tensor, shape, out, conf, iou)

    def suppress(
        self, batch: kh.Batch, decoded: Decoded, rows: kh.Array | None = None
    ) -> kh.Detections:
        """As `nms.suppress`, with this stage's params."""
        rest = {name: self.params[name] for name in ("max_det", "agnostic", "classes")}
        return nms.suppress(batch, decoded.conf, decoded.iou, rows=rows, **rest)


def setup(
    conf: float = 0.25,
    iou: float = 0.45,
    max_det: int = 300,
    agnostic: bool = False,
    multi_label: bool = False,
    classes: class_names.Choice = None,
    head: Head | None = None,
    labels: list[str] | Path | None = None,
    size: int | tuple[int, int] | None = None,
    model: str | None = None,
    input: str | None = None,
    **params: Any,
) -> tuple[Decoder, int]:
    """The head's layout, the input's size and the class names come from the model if not given."""
    decoder = Decoder(locals() | params, "detect", "segment", "pose")
    prototypes = yolo_heads.prototype_tensor(decoder.model) if decoder.model else None
    coefficients = prototypes.shape[1] if prototypes and not input else None
    decoder.check(coefficients or 0)
    return decoder, coefficients or 0


@kh.stage(static=True, batch=True)
def detect(batch: kh.Batch) -> None:
    """Makes the batch's detections. Its params are those of `setup`."""
    decoder, extra = batch.setup
    decoder.suppress(batch, decoder.decode(batch, extra))
