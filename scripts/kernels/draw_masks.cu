// Tints masks from their run lengths, for draw_masks.py.

#include <kernhost/image.cuh>

#include "block_sum.cuh"
#include "drawing.cuh"
#include "geometry.cuh"

__device__ int2 checked(int2 range, int room) {
    return range.x >= 0 && range.y >= 0 && range.y <= room - range.x ? range : make_int2(0, 0);
}

// Where each run ends, so that a pixel's run can be searched for.
__global__ void add_up(const int* counts, int capacity, const int2* ranges, const int* runs,
                       int room, int* ends) {
    const int frame = blockIdx.z, count = min(counts[frame], capacity);
    for (int row = blockIdx.x; row < count; row += gridDim.x) {
        const int2 range = checked(ranges[(size_t)frame * capacity + row], room);
        const size_t first = (size_t)frame * room + range.x;
        long long so_far = 0, total;
        for (int start = 0; start < range.y; start += blockDim.x, so_far += total) {
            const int at = start + threadIdx.x, length = at < range.y ? runs[first + at] : 0;
            const long long before = sum_before(length, total);
            if (at < range.y) ends[first + at] = (int)(so_far + before + length);
        }
    }
}

__device__ bool is_set(const int* ends, int2 range, int pixel) {
    int low = 0, high = range.y;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (ends[range.x + middle] <= pixel)
            low = middle + 1;
        else
            high = middle;
    }
    return low < range.y && low % 2 == 1;
}

// The squares of 2x2 pixels that a box touches.
struct Squares {
    int x1, y1, x2, y2;
    __device__ Squares(float4 box, const kh::Image& image) {
        box = clip(box, image.width, image.height);
        x1 = (int)box.x / 2;
        x2 = ((int)ceilf(box.z) + 1) / 2;
        y1 = (int)box.y / 2;
        y2 = ((int)ceilf(box.w) + 1) / 2;
    }
    __device__ bool contains(int x, int y) const { return x >= x1 && x < x2 && y >= y1 && y < y2; }
};

// A square may share its chroma, so one thread reads all of it and then writes: the thread of the
// first box that touches it. Each pixel takes the colour of the first mask that covers it.
__global__ void tint(const kh::Image* images, const int* counts, int capacity, const float4* boxes,
                     const int* color_ids, const int2* ranges, const int* ends, int room,
                     int weight) {
    const int frame = blockIdx.z, count = min(counts[frame], capacity);
    const kh::Image image = images[frame];
    const size_t first = (size_t)frame * capacity;
    boxes += first;
    color_ids += first;
    ranges += first;
    ends += (size_t)frame * room;
    for (int row = blockIdx.x; row < count; row += gridDim.x) {
        const Squares own(boxes[row], image);
        const int across = max(own.x2 - own.x1, 0), area = across * max(own.y2 - own.y1, 0);
        const int threads = gridDim.y * blockDim.x;
        for (int at = blockIdx.y * blockDim.x + threadIdx.x; at < area; at += threads) {
            const int u = own.x1 + at % across, v = own.y1 + at / across;
            int owner = 0;
            while (!Squares(boxes[owner], image).contains(u, v)) ++owner;
            if (owner != row) continue;

            uchar3 tinted[4];
            int done = 0;
            for (int other = row; other < count && done != 15; ++other) {
                if (!Squares(boxes[other], image).contains(u, v)) continue;
                const int2 range = checked(ranges[other], room);
                const uchar3 c = color_for(color_ids[other]);
                // Unrolled for every pixel format, these loops take NVRTC many seconds.
#pragma unroll 1
                for (int k = 0; k < 4; ++k) {
                    const int x = 2 * u + k % 2, y = 2 * v + k / 2;
                    if (done >> k & 1 || !image.contains(x, y)) continue;
                    if (!is_set(ends, range, y * image.width + x)) continue;
                    const uchar3 p = image.rgb(x, y);
                    tinted[k] = make_uchar3((p.x * (256 - weight) + c.x * weight) >> 8,
                                            (p.y * (256 - weight) + c.y * weight) >> 8,
                                            (p.z * (256 - weight) + c.z * weight) >> 8);
                    done |= 1 << k;
                }
            }
#pragma unroll 1
            for (int k = 0; k < 4; ++k) {
                if (done >> k & 1) image.set(2 * u + k % 2, 2 * v + k / 2, tinted[k]);
            }
        }
    }
}
