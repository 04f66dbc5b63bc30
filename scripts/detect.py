"""Decodes a YOLO head into candidates, and suppresses them into detections."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import class_names
import nms
import numpy as np
import yolo_heads
from yolo_heads import Head, Size

import kernhost as kh

kernels = kh.SourceModule(r"""
#include <cuda_fp16.h>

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

template <class Value>
__device__ float decode_anchor(Anchor<Value> anchor, int row, int head, int classes, float conf,
                               int2 size, int finest_stride, float4& box, int& class_id) {
    float score = head == v8 ? 1.f : anchor[4];
    if (!(score > conf)) return 0;
    if (head == end2end) {
        box = make_float4(anchor[0], anchor[1], anchor[2], anchor[3]);
        class_id = (int)anchor[5];
        return score;
    }

    const int first_class = head == v8 ? 4 : 5;
    float best = 0;
    int best_class = 0;
#pragma unroll 16
    for (int k = 0; k < classes; ++k) {
        const float value = anchor[first_class + k];
        if (value > best) { best = value; best_class = k; }
    }
    score *= best;
    if (!(score > conf)) return 0;

    float4 c = make_float4(anchor[0], anchor[1], anchor[2], anchor[3]);
    if (head == yolox) c = from_cell(c, row, size, finest_stride);
    box = make_float4(c.x - c.z / 2, c.y - c.w / 2, c.x + c.z / 2, c.y + c.w / 2);
    class_id = best_class;
    return score;
}

__global__ void decode(const void* tensor, bool is_half, int head, int rows, int channels,
                       bool channels_first, int classes, float conf, int2 size, int finest_stride,
                       float4* boxes, float* scores, int* class_ids) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    const size_t out = (size_t)blockIdx.z * rows + row;
    const size_t at = channels_first ? (size_t)blockIdx.z * rows * channels + row : out * channels;
    const int step = channels_first ? rows : 1;
    scores[out] = is_half
        ? decode_anchor(Anchor<__half>{(const __half*)tensor + at, step}, row, head, classes, conf,
                        size, finest_stride, boxes[out], class_ids[out])
        : decode_anchor(Anchor<float>{(const float*)tensor + at, step}, row, head, classes, conf,
                        size, finest_stride, boxes[out], class_ids[out]);
}
""")

_HEAD_NUMBERS = {"yolox": 0, "v5": 1, "v8": 2, "end2end": 3}


class Layout(NamedTuple):
    head: Head
    rows: int
    channels: int
    channels_first: bool
    classes: int
    finest_stride: int


class Network(NamedTuple):
    """What is known of the model, or assumed of a stage that stands in for one."""

    description: str
    input_array: str
    output_array: str
    size: Size
    metadata: Mapping[str, Any]
    labels: tuple[str, ...] | None

    def layout(self, shape: tuple[int, ...], size: Size, head: Head | None) -> Layout:
        """Raises InputError, naming the param that would settle it, for an unknown layout."""
        sides = shape[-2:] if all(side == 1 for side in shape[:-2]) else ()
        if len(sides) != 2:
            raise kh.InputError(f"{self.description} is {shape}, which is not a YOLO head")
        head = head or yolo_heads.recognise(sides, size, self.metadata)
        if head is None:
            raise kh.InputError(
                f"{self.description} is {shape}, which is no known head for an input of "
                f"{size[0]}x{size[1]}; set the param 'head' to yolox, v5, v8 or end2end"
            )
        cells = yolo_heads.cell_counts(size)
        channels_first = head == "v8" and (sides[1] in cells or sides[0] not in cells)
        rows, channels = sides[::-1] if channels_first else sides
        classes = channels - (4 if head == "v8" else 5)
        if classes < 1 or (head == "yolox" and rows not in cells):
            raise kh.InputError(
                f"{self.description} is {shape}, which cannot be a {head} head for an input of "
                f"{size[0]}x{size[1]}"
            )
        if head != "end2end" and self.metadata.get("names"):
            classes = min(classes, len(self.metadata["names"]))  # Masks or keypoints follow.
        return Layout(head, rows, channels, channels_first, classes, cells.get(rows, (8,))[0])


def setup(
    conf: float,
    iou: float,
    max_det: int,
    head: Head | None,
    labels: list[str] | Path | None,
    size: int | Size | None,
    model: str | None,
    input: str | None,
) -> Network:
    nms.setup(conf, iou, max_det)
    names = None if labels is None else class_names.read(labels)
    found = yolo_heads.chosen_model(model)
    size = yolo_heads.input_size(found, size)
    if found is None:
        array = input or "output0"
        return Network(f"the array '{array}'", "images", array, size, {}, names)

    output = found.outputs[0]
    if (task := found.metadata.get("task")) in ("classify", "obb"):
        raise kh.InputError(f"{found.path}: its task is {task}, which gives no upright boxes")
    network = Network(
        f"the array '{input}'" if input else f"{found.path}: its output '{output.name}'",
        found.inputs[0].array,
        input or output.array,
        size,
        found.metadata,
        names or found.labels,
    )
    if not input and None not in (*output.shape[1:], *found.inputs[0].shape[1:]):
        network.layout(tuple(side or 1 for side in output.shape), size, head)
    return network


@kh.stage(static=True, batch=True)
def detect(
    batch: kh.Batch,
    conf: float = 0.25,
    iou: float = 0.45,
    max_det: int = 300,
    agnostic: bool = False,
    head: Head | None = None,
    labels: list[str] | Path | None = None,
    size: int | tuple[int, int] | None = None,
    model: str | None = None,
    input: str | None = None,
) -> None:
    """The head's layout, the input's size and the class names come from the model if not given."""
    network: Network = batch.setup
    tensor = batch[network.output_array]
    if tensor.dtype.name not in ("float16", "float32"):
        raise kh.InputError(f"{network.description} holds {tensor.dtype}, not float32 or float16")
    input_size = network.size
    if size is None and network.input_array in batch:
        height, width = batch[network.input_array].shape[-2:]
        input_size = width, height
    layout = network.layout(tensor.shape[1:], input_size, head)

    names = network.labels
    if layout.head == "end2end":
        iou = 1  # The model has suppressed already; nothing overlaps by more than this.
    elif labels is not None and names and len(names) != layout.classes:
        raise kh.InputError(f"{len(names)} labels were given for {layout.classes} classes")
    elif names is None and layout.classes == len(class_names.COCO):
        names = class_names.COCO
    if layout.head == "yolox":
        conf = float(np.nextafter(np.float32(conf), np.float32(0)))  # It keeps a score of conf.

    candidates = batch.new_candidates(layout.rows, names)
    kernels.decode(tensor, tensor.dtype == np.float16, _HEAD_NUMBERS[layout.head], layout.rows,
                   layout.channels, layout.channels_first, layout.classes, conf, input_size,
                   layout.finest_stride, candidates.boxes, candidates.scores, candidates.class_ids,
                   threads=(layout.rows, 1, len(batch)), block=64)  # fmt: skip
    nms.nms(batch, conf, iou, max_det, agnostic)
