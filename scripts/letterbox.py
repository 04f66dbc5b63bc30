"""Fits each picture into the model's input: converts, resizes, pads and scales in one pass.

The pixels equal those of OpenCV's INTER_LINEAR resize, which is what the models saw in training.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
import yolo_heads

import kernhost as kh

_USUAL_STRIDE = 32

kernels = kh.SourceModule(r"""
#include <cuda_fp16.h>
#include <kernhost/image.cuh>

// A tap says where one column or row of the tensor comes from: two source positions in x and y,
// and their weights out of 2048 in z and w. A negative x is padding.
__device__ int4 tap_for(int position, int resized, int original, bool is_column) {
    if (position < 0 || position >= resized) return make_int4(-1, -1, 0, 0);
    // Rounded at each step as OpenCV's is; a fused multiply-add would not be.
    const double step = 1.0 / ((double)resized / original);
    const float centre = (float)(__dmul_rn(position + 0.5, step) - 0.5);
    const int first = (int)floorf(centre);
    float fraction = centre - first;
    if (is_column && (first < 0 || first >= original - 1)) fraction = 0;
    return make_int4(min(max(first, 0), original - 1), min(max(first + 1, 0), original - 1),
                     __float2int_rn((1 - fraction) * 2048), __float2int_rn(fraction * 2048));
}

// On the device, so that one recording serves pictures of every size.
__global__ void plan(const kh::Image* images, int4* taps, float* transforms, int width, int height,
                     int2 room, bool yolox, bool scale_up) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x, frame = blockIdx.z;
    if (index >= width + height) return;
    const int w = images[frame].width, h = images[frame].height;
    double ratio = fmin((double)room.y / h, (double)room.x / w);
    if (!scale_up) ratio = fmin(ratio, 1.0);
    const int new_w = max(1, (int)(yolox ? w * ratio : rint(w * ratio)));
    const int new_h = max(1, (int)(yolox ? h * ratio : rint(h * ratio)));
    const int left = yolox ? 0 : (width - new_w) / 2, top = yolox ? 0 : (height - new_h) / 2;

    taps[frame * (width + height) + index] = index < width
        ? tap_for(index - left, new_w, w, true)
        : tap_for(index - width - top, new_h, h, false);
    if (index == 0) {
        float* m = transforms + 6 * frame;
        m[0] = (float)ratio; m[1] = 0; m[2] = left;
        m[3] = 0; m[4] = (float)ratio; m[5] = top;
    }
}

// One source row's share of a pixel, in OpenCV's fixed point.
__device__ int3 row_share(const kh::Image& image, int4 column, int y, int weight) {
    if (weight == 0) return make_int3(0, 0, 0);
    const uchar3 a = image.rgb(column.x, y);
    const uchar3 b = column.w ? image.rgb(column.y, y) : a;
    return make_int3(weight * ((a.x * column.z + b.x * column.w) >> 4) >> 16,
                     weight * ((a.y * column.z + b.y * column.w) >> 4) >> 16,
                     weight * ((a.z * column.z + b.z * column.w) >> 4) >> 16);
}

__device__ void store(void* tensor, bool is_half, size_t index, float value) {
    if (is_half) ((__half*)tensor)[index] = __float2half_rn(value);
    else ((float*)tensor)[index] = value;
}

__global__ void letterbox(const kh::Image* images, const int4* taps, void* tensor, bool is_half,
                          int width, int height, int fill, bool bgr, float divisor,
                          bool standardise) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    const int frame = blockIdx.z;
    if (x >= width || y >= height) return;
    taps += frame * (width + height);
    const int4 column = taps[x], row = taps[width + y];

    int3 pixel = make_int3(fill, fill, fill);
    if (column.x >= 0 && row.x >= 0) {
        const kh::Image image = images[frame];
        const int3 a = row_share(image, column, row.x, row.z);
        const int3 b = row_share(image, column, row.y, row.w);
        pixel = make_int3((a.x + b.x + 2) >> 2, (a.y + b.y + 2) >> 2, (a.z + b.z + 2) >> 2);
    }
    const size_t area = (size_t)width * height, at = 3 * area * frame + (size_t)y * width + x;
    float3 value = make_float3((bgr ? pixel.z : pixel.x) / divisor, pixel.y / divisor,
                               (bgr ? pixel.x : pixel.z) / divisor);
    if (standardise) {  // By ImageNet's means and deviations.
        value = make_float3((value.x - 0.485f) / 0.229f, (value.y - 0.456f) / 0.224f,
                            (value.z - 0.406f) / 0.225f);
    }
    store(tensor, is_half, at, value.x);
    store(tensor, is_half, at + area, value.y);
    store(tensor, is_half, at + 2 * area, value.z);
}
""")


class Target(NamedTuple):
    array: str
    size: yolo_heads.Size
    dtype: str
    style: str
    stride: int


def setup(
    size: int | tuple[int, int] | None,
    style: str,
    dtype: str | None,
    fill: int,
    rect: bool,
    model: str | None,
    output: str | None,
) -> Target:
    if not 0 <= fill <= 255:
        raise kh.InputError(f"letterbox: fill is a level from 0 to 255, not {fill}")
    network = yolo_heads.chosen_model(model)
    size = yolo_heads.input_size(network, size)
    array, dtype = yolo_heads.picture_input("the letterbox", network, output, dtype)
    if network is None:
        return Target(array, size, dtype, style, _USUAL_STRIDE)
    if rect and None not in network.inputs[0].shape[2:]:
        raise kh.InputError(f"{network.path}: its input's size is fixed, so 'rect' must be off")
    if style == "auto":
        style = yolo_heads.head_of(network, size) or "ultralytics"
    stride = network.metadata.get("stride")
    return Target(array, size, dtype, style, stride if isinstance(stride, int) else _USUAL_STRIDE)


def least_padded(batch: kh.Batch, target: Target, scale_up: bool) -> yolo_heads.Size:
    """The size with whole strides of padding taken away. Mixed sizes get the full one."""
    (w, h), *others = {(frame.width, frame.height) for frame in batch}
    if others:
        return target.size
    ratio = min(target.size[0] / w, target.size[1] / h, math.inf if scale_up else 1)
    width, height = (
        room - (room - max(1, round(side * ratio))) // target.stride * target.stride
        for room, side in zip(target.size, (w, h), strict=True)
    )
    return width, height


@kh.stage(static=True, batch=True)
def letterbox(
    batch: kh.Batch,
    size: int | tuple[int, int] | None = None,
    style: Literal["auto", "ultralytics", "yolox", "yolox_legacy"] = "auto",
    dtype: Literal["float32", "float16"] | None = None,
    fill: int = 114,
    scale_up: bool = True,
    rect: bool = False,
    model: str | None = None,
    output: str | None = None,
) -> None:
    """Ultralytics' style is centred RGB from 0 to 1; YOLOX's is top-left BGR from 0 to 255."""
    target: Target = batch.setup
    width, height = least_padded(batch, target, scale_up) if rect else target.size
    frames = len(batch)
    tensor = batch.array(target.array, (3, height, width), target.dtype)
    transforms = batch.array("transform", (2, 3), np.float32)
    taps = kh.empty((frames, width + height, 4), np.int32)
    images, is_half = batch.images, target.dtype == "float16"
    yolox, legacy = target.style == "yolox", target.style == "yolox_legacy"

    kernels.plan(images, taps, transforms, width, height, target.size, yolox or legacy, scale_up,
                 threads=(width + height, 1, frames))  # fmt: skip
    kernels.letterbox(images, taps, tensor, is_half, width, height, fill, yolox,
                      1 if yolox else 255, legacy, threads=(width, height, frames))  # fmt: skip
