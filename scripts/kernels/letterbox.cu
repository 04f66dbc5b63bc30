// Makes a detector's input, for letterbox.py, which defines ACROSS, DOWN and MOST_ROWS.

#include <cuda_fp16.h>
#include <kernhost/image.cuh>
#include <kernhost/launch.cuh>

// A block makes a tile of the tensor. Each of its threads makes two columns of several rows.
constexpr int TILE_COLUMNS = 2 * ACROSS;

// A tile's rows come in bands of DOWN, whose tops are `stride` apart.
struct Bands {
    int top, stride, end;
};

// Tall tiles take bands in turn, so that each has the same share of picture and padding.
__device__ Bands bands_for(int rows, int height) {
    const bool is_tall = rows > 4 * DOWN;
    const int top = blockIdx.y * (is_tall ? DOWN : rows);
    const int stride = is_tall ? gridDim.y * DOWN : DOWN;
    return {top, stride, min(top + rows / DOWN * stride, height)};
}

// A tap says where one column or row of the tensor comes from: two source positions in x and y,
// and their weights out of 2048 in z and w. Padding has no weight.
__device__ int4 tap_for(int position, int resized, int original, bool is_column) {
    if (position < 0 || position >= resized) return make_int4(0, 0, 0, 0);
    // Rounded at each step as OpenCV's is; a fused multiply-add would not be.
    const double step = 1.0 / ((double)resized / original);
    const float centre = (float)(__dmul_rn(position + 0.5, step) - 0.5);
    const int first = (int)floorf(centre);
    float fraction = centre - first;
    if (is_column && (first < 0 || first >= original - 1)) fraction = 0;
    return make_int4(min(max(first, 0), original - 1), min(max(first + 1, 0), original - 1),
                     __float2int_rn((1 - fraction) * 2048), __float2int_rn(fraction * 2048));
}

__device__ bool is_padding(int4 tap) { return (tap.z | tap.w) == 0; }

// Where the picture lies in the tensor.
struct Fit {
    float ratio;
    int left, top, width, height;
};

// On the device, so that one recording serves pictures of every size.
__device__ Fit fit_for(int w, int h, int2 size, int2 room, bool top_left, bool scale_up) {
    double ratio = fmin((double)room.y / h, (double)room.x / w);
    if (!scale_up) ratio = fmin(ratio, 1.0);
    const int width = max(1, (int)(top_left ? w * ratio : rint(w * ratio)));
    const int height = max(1, (int)(top_left ? h * ratio : rint(h * ratio)));
    return {(float)ratio, top_left ? 0 : (size.x - width) / 2, top_left ? 0 : (size.y - height) / 2,
            width, height};
}

// One source row's share of a pixel, in OpenCV's fixed point.
__device__ int3 row_share(const kh::Image& image, int4 column, int y, int weight) {
    const uchar3 a = image.rgb(column.x, y), b = image.rgb(column.y, y);
    return make_int3(weight * ((a.x * column.z + b.x * column.w) >> 4) >> 16,
                     weight * ((a.y * column.z + b.y * column.w) >> 4) >> 16,
                     weight * ((a.z * column.z + b.z * column.w) >> 4) >> 16);
}

template <bool BLENDS>
__device__ int3 sample(const kh::Image& image, int4 column, int4 row, int fill) {
    if (!BLENDS) {
        const uchar3 only = image.rgb(column.x, row.x);
        return is_padding(column) ? make_int3(fill, fill, fill) : make_int3(only.x, only.y, only.z);
    }
    const int3 a = row_share(image, column, row.x, row.z);
    const int3 b = row_share(image, column, row.y, row.w);
    const int start = is_padding(column) ? 4 * fill : 2; // Padding's shares are zero.
    return make_int3((a.x + b.x + start) >> 2, (a.y + b.y + start) >> 2, (a.z + b.z + start) >> 2);
}

// Asks for a later row of video while this one is worked on. Neighbours share the job: luma or
// chroma, of the upper or the lower source row.
template <bool BLENDS> __device__ void prefetch(const kh::Image& image, int x, const int4* row) {
#ifndef __KERNHOST_CPU__
    if (image.format != kh::nv12) return;
    const int is_chroma = threadIdx.x & 1, is_lower = BLENDS && (threadIdx.x & 2);
    const unsigned char* plane = is_chroma ? image.planes[1] : image.planes[0];
    const int pitch = is_chroma ? image.pitches[1] : image.pitches[0];
    const int y = ((const int*)row)[is_lower] >> is_chroma;
    asm volatile("prefetch.global.L2 [%0];" : : "l"(plane + x + (long long)y * pitch));
#endif
}

// Equal to level / 255.f for each of the 256 levels, at a fraction of a division's cost.
__device__ float over_255(float level) {
    const float guess = __fmul_rn(level, 1.f / 255);
    return fmaf(fmaf(-255.f, guess, level), 1.f / 255, guess);
}

enum Style { ultralytics, yolox, yolox_legacy };

// Two neighbours in a row.
struct Pair {
    float3 a, b;
};

__device__ float3 each_over_255(int3 pixel) {
    return make_float3(over_255(pixel.x), over_255(pixel.y), over_255(pixel.z));
}

// By ImageNet's means and deviations.
__device__ float3 standardised(float3 value) {
    return make_float3((value.x - 0.485f) / 0.229f, (value.y - 0.456f) / 0.224f,
                       (value.z - 0.406f) / 0.225f);
}

__device__ Pair values_of(int3 a, int3 b, int style) {
    if (style == yolox) return {make_float3(a.z, a.y, a.x), make_float3(b.z, b.y, b.x)};
    const Pair pair = {each_over_255(a), each_over_255(b)};
    return style == ultralytics ? pair : Pair{standardised(pair.a), standardised(pair.b)};
}

struct Tensor {
    char* values;
    bool is_half;
    int2 size;

    template <class Value>
    __device__ static void put(char* at, size_t plane, Value first, Value second, Value third) {
        *(Value*)at = first;
        *(Value*)(at + plane) = second;
        *(Value*)(at + 2 * plane) = third;
    }

    // With an odd width, a pair is not aligned and may be cut short.
    __device__ void store(char* at, size_t plane, Pair p, bool has_second) const {
        if (size.x % 2 == 0 && is_half) {
            put(at, plane, __floats2half2_rn(p.a.x, p.b.x), __floats2half2_rn(p.a.y, p.b.y),
                __floats2half2_rn(p.a.z, p.b.z));
        } else if (size.x % 2 == 0) {
            put(at, plane, make_float2(p.a.x, p.b.x), make_float2(p.a.y, p.b.y),
                make_float2(p.a.z, p.b.z));
        } else {
            for (int k = 0; k < 1 + has_second; ++k) {
                const float3 v = k ? p.b : p.a;
                if (is_half)
                    put<__half>(at + 2 * k, plane, v.x, v.y, v.z);
                else
                    put(at + 4 * k, plane, v.x, v.y, v.z);
            }
        }
    }
};

template <bool BLENDS>
__device__ __forceinline__ void make_tile(const kh::Image& image, const int4* taps, Bands bands,
                                          Tensor tensor, int fill, int style) {
    const int x = blockIdx.x * TILE_COLUMNS + 2 * threadIdx.x;
    if (x >= tensor.size.x) return;
    const int4 left = taps[2 * threadIdx.x], right = taps[2 * threadIdx.x + 1];
    const int4* row = taps + TILE_COLUMNS + threadIdx.y;
    int y = bands.top + threadIdx.y;
    const int value_bytes = tensor.is_half ? 2 : 4, pitch = tensor.size.x * value_bytes;
    const size_t plane = (size_t)pitch * tensor.size.y;
    char* at = tensor.values + 3 * plane * blockIdx.z + (size_t)y * pitch + x * value_bytes;

    // These count this thread's rows from its next one.
    const auto has_row = [&](int ahead) { return y + ahead * bands.stride < bands.end; };
    const auto has_picture = [&](int ahead) {
        return has_row(ahead) && !is_padding(row[ahead * DOWN]);
    };
    const auto ask_for = [&](int ahead) {
        if (has_row(ahead)) prefetch<BLENDS>(image, left.x, row + ahead * DOWN);
    };
    const auto pixel = [&](int4 column, int ahead) {
        return sample<BLENDS>(image, column, row[ahead * DOWN], fill);
    };
    const auto put = [&](Pair values) {
        tensor.store(at, plane, values, x + 1 < tensor.size.x);
        at += (size_t)bands.stride * pitch;
        y += bands.stride;
        row += DOWN;
    };

    const int3 grey = make_int3(fill, fill, fill);
    const Pair padding = values_of(grey, grey, style);
    const bool is_beside = is_padding(left) && is_padding(right);
#pragma unroll 1
    while (has_row(0) && (is_beside || !has_picture(0))) put(padding);
    ask_for(1);
    // With few loads for a pixel, it takes two rows' to keep the memory busy.
#pragma unroll 1
    while (!BLENDS && has_picture(1)) {
        ask_for(2);
        ask_for(3);
        const int3 a = pixel(left, 0), b = pixel(right, 0), c = pixel(left, 1), d = pixel(right, 1);
        put(values_of(a, b, style));
        put(values_of(c, d, style));
    }
#pragma unroll 1
    while (has_picture(0)) {
        ask_for(2);
        put(values_of(pixel(left, 0), pixel(right, 0), style));
    }
#pragma unroll 1
    while (has_row(0)) put(padding);
}

__global__ void __launch_bounds__((ACROSS * DOWN), 4)
    letterbox(const kh::Image* images, float* transforms, void* values, bool is_half, int2 size,
              int2 room, int rows, bool scale_up, int fill, int style) {
    kh::start_early();
    __shared__ int4 taps[TILE_COLUMNS + DOWN * MOST_ROWS];
    const int thread = threadIdx.y * ACROSS + threadIdx.x;
    kh::Image image = images[blockIdx.z];
    const Bands bands = bands_for(rows, size.y);
    int4 tap = make_int4(0, 0, 0, 0);
    if (thread < TILE_COLUMNS + rows) {
        const bool top_left = style != ultralytics;
        const int2 shown = image.shown_size();
        const Fit fit = fit_for(shown.x, shown.y, size, room, top_left, scale_up);
        const int x = blockIdx.x * TILE_COLUMNS + thread, row = thread - TILE_COLUMNS;
        const int y = bands.top + row / DOWN * bands.stride + row % DOWN;
        taps[thread] = tap = thread < TILE_COLUMNS
                                 ? tap_for(x - fit.left, fit.width, image.width, true)
                                 : tap_for(y - fit.top, fit.height, image.height, false);
        if (x == 0 && blockIdx.y == 0) {
            float* m = transforms + 6 * blockIdx.z;
            m[0] = fit.ratio * ((float)shown.x / image.width);
            m[1] = 0;
            m[2] = fit.left;
            m[3] = 0;
            m[4] = fit.ratio * ((float)shown.y / image.height);
            m[5] = fit.top;
        }
    }
    // At an odd whole scale, such as 1080p's, each pixel is one of the picture's own.
    const bool blends = __syncthreads_or(tap.w != 0);

    const Tensor tensor = {(char*)values, is_half, size};
    if (image.format != kh::nv12) return make_tile<true>(image, taps, bands, tensor, fill, style);
    image.format = kh::nv12; // Now a constant, so that video's loads need no branches.
    if (blends)
        make_tile<true>(image, taps, bands, tensor, fill, style);
    else
        make_tile<false>(image, taps, bands, tensor, fill, style);
}
