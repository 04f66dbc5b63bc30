"""Makes a classifier's input: shrinks each picture to cover it, cuts out the middle, and scales.

The filter widens as the picture shrinks, as Pillow's does, which is what classifiers saw in
training. A plain bilinear resize aliases, and changes their answers.
"""

from typing import Literal, NamedTuple

import numpy as np
import yolo_heads

import kernhost as kh

Triple = tuple[float, float, float]

_USUAL_SIZE = 224
# The share of the picture that is kept, the means, and the deviations.
_STYLES = {
    "ultralytics": (1.0, (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)),
    "imagenet": (0.875, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
}

kernels = kh.SourceModule(r"""
#include <cuda_fp16.h>
#include <kernhost/image.cuh>

// The source pixels, from `first` up to `end`, that one column or row of the tensor comes from.
// `offset` is the first one's distance from the filter's middle, and `step` that between two.
struct Taps { int first, end; float offset, step; };

__device__ float weight_of(const Taps& taps, int position, bool bicubic) {
    const float d = fabsf(fmaf(position - taps.first, taps.step, taps.offset));
    if (!bicubic) return fmaxf(1 - d, 0.f);
    return d < 1 ? (1.5f * d - 2.5f) * d * d + 1 : d < 2 ? ((2.5f - 0.5f * d) * d - 4) * d + 2 : 0;
}

// On the device, so that one recording serves pictures of every size.
__global__ void plan(const kh::Image* images, Taps* taps, float* transforms, int2 size, int2 cover,
                     bool bicubic) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x, frame = blockIdx.z;
    if (index >= size.x + size.y) return;
    const long long w = images[frame].width, h = images[frame].height;
    const int2 shown = images[frame].shown_size();
    const long long shown_w = shown.x, shown_h = shown.y;
    const bool by_width = cover.x * shown_h >= cover.y * shown_w, is_column = index < size.x;
    const double new_w = by_width ? cover.x : cover.y * shown_w / shown_h;
    const double new_h = by_width ? cover.x * shown_h / shown_w : cover.y;
    const double left = rint((new_w - size.x) / 2), top = rint((new_h - size.y) / 2);

    const double scale = is_column ? w / new_w : h / new_h, widening = fmax(scale, 1.0);
    const double middle = ((is_column ? index + left : index - size.x + top) + 0.5) * scale;
    const double reach = (bicubic ? 2 : 1) * widening;
    const int first = max((int)(middle - reach + 0.5), 0);
    taps[frame * (size.x + size.y) + index] = {
        first, min((int)(middle + reach + 0.5), (int)(is_column ? w : h)),
        (float)((first + 0.5 - middle) / widening), (float)(1 / widening)};
    if (index == 0) {
        float* m = transforms + 6 * frame;
        m[0] = (float)(new_w / w); m[1] = 0; m[2] = (float)-left;
        m[3] = 0; m[4] = (float)(new_h / h); m[5] = (float)-top;
    }
}

struct Mean {
    float red, green, blue, weights;
    __device__ void add(uchar3 c, float weight) {
        red = fmaf(weight, c.x, red);
        green = fmaf(weight, c.y, green);
        blue = fmaf(weight, c.z, blue);
        weights += weight;
    }
    __device__ unsigned char level(float sum) const {
        return (unsigned char)fminf(fmaxf(sum / weights + 0.5f, 0.f), 255.f);
    }
    __device__ uchar3 color() const { return make_uchar3(level(red), level(green), level(blue)); }
};

// Each row's mean is rounded to a level before the rows are mixed, as in a resize of two passes.
__global__ void center_crop(const kh::Image* images, const Taps* taps, void* tensor, bool is_half,
                            int2 size, bool bicubic, float3 mean, float3 deviation) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= size.x || y >= size.y) return;
    const kh::Image image = images[blockIdx.z];
    taps += blockIdx.z * (size.x + size.y);
    const Taps across = taps[x], down = taps[size.x + y];
    Mean pixel = {};
    for (int v = down.first; v < down.end; ++v) {
        Mean row = {};
        for (int u = across.first; u < across.end; ++u) {
            row.add(image.rgb(u, v), weight_of(across, u, bicubic));
        }
        pixel.add(row.color(), weight_of(down, v, bicubic));
    }
    const uchar3 c = pixel.color();
    const float values[3] = {(c.x / 255.f - mean.x) / deviation.x,
                             (c.y / 255.f - mean.y) / deviation.y,
                             (c.z / 255.f - mean.z) / deviation.z};
    for (int k = 0; k < 3; ++k) {
        const size_t at = (((size_t)blockIdx.z * 3 + k) * size.y + y) * size.x + x;
        if (is_half) ((__half*)tensor)[at] = __float2half_rn(values[k]);
        else ((float*)tensor)[at] = values[k];
    }
}
""")


class Target(NamedTuple):
    array: str
    dtype: str
    size: yolo_heads.Size
    cover: yolo_heads.Size
    mean: Triple
    std: Triple


def setup(
    size: int | tuple[int, int] | None,
    style: str,
    crop: float | None,
    mean: Triple | None,
    std: Triple | None,
    dtype: str | None,
    model: str | None,
    output: str | None,
) -> Target:
    if crop is not None and not 0.1 <= crop <= 1:
        raise kh.InputError(f"the param 'crop' must be from 0.1 to 1, not {crop}")
    if std is not None and not min(std) > 0:
        raise kh.InputError(f"the param 'std' must be above 0, not {std}")
    network = yolo_heads.chosen_model(model)
    if style == "auto":
        style = "ultralytics" if network and "task" in network.metadata else "imagenet"
    usual_crop, usual_mean, usual_std = _STYLES[style]
    width, height = yolo_heads.input_size(network, size, _USUAL_SIZE)
    cover = int(width / (crop or usual_crop)), int(height / (crop or usual_crop))
    array, dtype = yolo_heads.picture_input("center_crop", network, output, dtype)
    return Target(array, dtype, (width, height), cover, mean or usual_mean, std or usual_std)


@kh.stage(static=True, batch=True)
def center_crop(
    batch: kh.Batch,
    size: int | tuple[int, int] | None = None,
    style: Literal["auto", "ultralytics", "imagenet"] = "auto",
    crop: float | None = None,
    mean: Triple | None = None,
    std: Triple | None = None,
    interpolation: Literal["bilinear", "bicubic"] = "bilinear",
    dtype: Literal["float32", "float16"] | None = None,
    model: str | None = None,
    output: str | None = None,
) -> None:
    """The tensor is RGB: (level / 255 - mean) / std. `style` gives `crop`, `mean` and `std`."""
    target: Target = batch.setup
    (width, height), frames, bicubic = target.size, len(batch), interpolation == "bicubic"
    taps = kh.empty((frames, width + height, 4), np.int32)
    kernels.plan(batch.images, taps, batch.array("transform", (2, 3)), target.size, target.cover,
                 bicubic, threads=(width + height, 1, frames))  # fmt: skip
    tensor = batch.array(target.array, (3, height, width), target.dtype)
    kernels.center_crop(batch.images, taps, tensor, target.dtype == "float16", target.size, bicubic,
                        target.mean, target.std, threads=(width, height, frames))  # fmt: skip
