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

kernels = kh.SourceModule(
    r"""
#include <kernhost/launch.cuh>
#include "head.cuh"

enum Head { yolox, v5, v8, end2end };

// One anchor's values, whether the tensor keeps them side by side or a channel apart.
template <class Value> struct Anchor {
    const Value* first;
    int step;
    __device__ float operator[](int channel) const { return (float)first[(size_t)channel * step]; }
};

// YOLOX gives offsets within a grid cell; the grids follow each other, finest first.
__device__ float4 from_cell(float4 raw, int row, int2 size, int stride) {
    for (;; stride *= 2) {
        const int across = (size.x + stride - 1) / stride, down = (size.y + stride - 1) / stride;
        if (row < across * down) {
            return make_float4((raw.x + row % across) * stride, (raw.y + row / across) * stride,
                               expf(raw.z) * stride, expf(raw.w) * stride);
        }
        row -= across * down;
    }
}

// Goes on from class `k` for as long as AT_ONCE more are left.
template <int AT_ONCE, class Value>
__device__ void take_best(Anchor<Value> anchor, int first, int classes, int& k, float& best,
                          int& best_class) {
#pragma unroll 1
    for (; k + AT_ONCE <= classes; k += AT_ONCE) {
        float values[AT_ONCE];
#pragma unroll
        for (int j = 0; j < AT_ONCE; ++j) values[j] = anchor[first + k + j];
#pragma unroll
        for (int j = 0; j < AT_ONCE; ++j) {
            if (values[j] > best) { best = values[j]; best_class = k + j; }
        }
    }
}

// `offered` is the first class to choose from, and how many there are.
template <class Value>
__device__ float decode_anchor(Anchor<Value> anchor, int row, int head, int2 offered, float conf,
                               int2 size, int finest_stride, float4& box, int& class_id) {
    float score = head == v8 ? 1.f : anchor[4];
    if (!(score > conf)) return 0;
    if (head == end2end) {
        box = make_float4(anchor[0], anchor[1], anchor[2], anchor[3]);
        class_id = (int)anchor[5];
        return score;
    }

    // A load takes far longer than the arithmetic, so all that may be needed is asked for at once.
    float4 c = make_float4(anchor[0], anchor[1], anchor[2], anchor[3]);
    const int first_class = (head == v8 ? 4 : 5) + offered.x;
    float best = 0;
    int best_class = 0, k = 0;
    take_best<80>(anchor, first_class, offered.y, k, best, best_class);
    take_best<8>(anchor, first_class, offered.y, k, best, best_class);
    take_best<1>(anchor, first_class, offered.y, k, best, best_class);
    score *= best;
    if (!(score > conf)) return 0;

    if (head == yolox) c = from_cell(c, row, size, finest_stride);
    box = make_float4(c.x - c.z / 2, c.y - c.w / 2, c.x + c.z / 2, c.y + c.w / 2);
    class_id = offered.x + best_class;
    return score;
}

// A thread makes one candidate: from its anchor's best class, or with multi-label from just one.
// The bounds free enough registers for the class scores' loads to overlap.
__global__ void __launch_bounds__(64, 8)
decode(const void* tensor, HeadShape shape, int head, int rows, int classes, float conf, int2 size,
       int finest_stride, float4* boxes, float* scores, int* class_ids) {
    kh::start_early();
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    int anchor = row;
    int2 offered = make_int2(0, classes);
    if (shape.rows_for_an_anchor > 1) {
        anchor = row / classes;
        offered = make_int2(row % classes, 1);
    }
    const size_t out = (size_t)blockIdx.z * rows + row, at = shape.start(blockIdx.z, anchor);
    scores[out] = shape.is_half
        ? decode_anchor(Anchor<__half>{(const __half*)tensor + at, shape.step()}, anchor, head,
                        offered, conf, size, finest_stride, boxes[out], class_ids[out])
        : decode_anchor(Anchor<float>{(const float*)tensor + at, shape.step()}, anchor, head,
                        offered, conf, size, finest_stride, boxes[out], class_ids[out]);
}
""",
    include_dirs=kernel_headers.FOLDERS,
)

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
    """The params that the tasks share, and what is known of the model or its stand-in."""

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


def setup(**params: Any) -> tuple[Decoder, int]:
    decoder = Decoder(params, "detect", "segment", "pose")
    prototypes = yolo_heads.prototype_tensor(decoder.model) if decoder.model else None
    coefficients = prototypes.shape[1] if prototypes and not params["input"] else None
    decoder.check(coefficients or 0)
    return decoder, coefficients or 0


@kh.stage(static=True, batch=True)
def detect(
    batch: kh.Batch,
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
) -> None:
    """The head's layout, the input's size and the class names come from the model if not given."""
    decoder, extra = batch.setup
    decoder.suppress(batch, decoder.decode(batch, extra))
