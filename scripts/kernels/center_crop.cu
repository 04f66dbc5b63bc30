// Makes a classifier's input, for center_crop.py.

#include <cuda_fp16.h>
#include <kernhost/image.cuh>

// The source pixels, from `first` up to `end`, that one column or row of the tensor comes from.
// `offset` is the first one's distance from the filter's middle, and `step` that between two.
struct Taps {
    int first, end;
    float offset, step;
};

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
        m[0] = (float)(new_w / w);
        m[1] = 0;
        m[2] = (float)-left;
        m[3] = 0;
        m[4] = (float)(new_h / h);
        m[5] = (float)-top;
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
        if (is_half)
            ((__half*)tensor)[at] = __float2half_rn(values[k]);
        else
            ((float*)tensor)[at] = values[k];
    }
}
