// Traces masks as run lengths, for segment.py, which defines THREADS, TILE and MOST_COEFFICIENTS.

#include <kernhost/image.cuh>

#include "block_sum.cuh"
#include "geometry.cuh"
#include "head.cuh"

// Where the picture's pixels lie among the prototypes' samples, along x or y.
struct Axis {
    float scale, origin;
    int low, high;
    __device__ float at(int pixel) const {
        return fminf(fmaxf(fmaf(scale, pixel + 0.5f, origin), (float)low), (float)high);
    }
    __device__ int sample_after(int pixel) const { return min((int)at(pixel) + 1, high); }
};

// For the usual letterbox, training tools cut the padding off in whole samples and stretch the
// rest, and so must we. `gain` is then samples to a pixel; with 0 the transform is taken exactly.
__device__ Axis axis_for(int pixels, int input, int samples, float zoom, float shift, double gain) {
    const double padding = (samples - __dmul_rn(pixels, gain)) / 2;
    const int first = (int)rint(padding - 0.1), end = samples - (int)rint(padding + 0.1);
    if (gain > 0 && first < end) {
        return {(float)(end - first) / pixels, first - 0.5f, first, end - 1};
    }
    const float step = (float)samples / input;
    return {zoom * step, shift * step - 0.5f, 0, samples - 1};
}

struct Mask {
    Axis x, y;
    int x1, y1, x2, y2, width, height;
};

__device__ Mask mask_for(float4 box, int w, int h, const float* m, int2 input, int3 samples) {
    const float unmoved[6] = {1, 0, 0, 0, 1, 0};
    if (!m) m = unmoved;
    const float ratio = (float)fmin((double)input.y / h, (double)input.x / w);
    const bool usual = m[0] == ratio && m[4] == ratio &&
                       fabsf(2 * m[2] + w * ratio - input.x) < 2 &&
                       fabsf(2 * m[5] + h * ratio - input.y) < 2;
    const double gain = usual ? fmin((double)samples.y / h, (double)samples.x / w) : 0;
    return {axis_for(w, input.x, samples.x, m[0], m[2], gain),
            axis_for(h, input.y, samples.y, m[4], m[5], gain),
            __float2int_rn(box.x),
            __float2int_rn(box.y),
            __float2int_rn(box.z),
            __float2int_rn(box.w),
            w,
            h};
}

// The logits of a rectangle of samples, in shared memory.
struct Tile {
    float* logits;
    int left, top, across, down;
};

template <class Value>
__device__ void fill(Tile tile, const Value* prototypes, int3 samples, const float* coefficients) {
    const size_t area = (size_t)samples.x * samples.y;
    for (int at = threadIdx.x; at < tile.across * tile.down; at += THREADS) {
        const int x = tile.left + at % tile.across, y = tile.top + at / tile.across;
        const Value* sample = prototypes + (size_t)y * samples.x + x;
        float sum = 0;
#pragma unroll 16
        for (int k = 0; k < samples.z; ++k) {
            sum = fmaf(coefficients[k], (float)sample[k * area], sum);
        }
        tile.logits[at] = sum;
    }
}

// The places where one picture row turns on or off. Two at one pixel cancel each other, and one
// past the row's end is left to the next row, so that no run is empty.
struct Edges {
    int* out;
    int row_start, width, count, held;
    bool ends_set;

    __device__ void add(int x) {
        if (x == held) {
            held = -1;
            return;
        }
        if (held == width)
            ends_set = true;
        else if (held >= 0 && out)
            out[count++] = row_start + held;
        else if (held >= 0)
            ++count;
        held = x;
    }
};

__device__ Edges walk_row(const Mask& mask, Tile tile, int y, bool follows_set, int* out) {
    Edges edges = {out, y * mask.width, mask.width, 0, follows_set ? 0 : -1, false};
    if (y < mask.y2) {
        const float place = mask.y.at(y), blend = place - floorf(place);
        const int row = min(max((int)place - tile.top, 0), tile.down - 1);
        const float* upper = tile.logits + row * tile.across;
        const float* lower = row + 1 < tile.down ? upper + tile.across : upper;
        float before = fmaf(blend, lower[0] - upper[0], upper[0]);
        int x = mask.x1;
        if (before > 0) edges.add(x);
        for (int k = 1; k < tile.across; ++k) {
            const float value = fmaf(blend, lower[k] - upper[k], upper[k]);
            if ((value > 0) != (before > 0)) {
                const float zero = tile.left + k - 1 + before / (before - value);
                const float pixel = (zero - mask.x.origin) / mask.x.scale - 0.5f;
                const float first = value > 0 ? floorf(pixel) + 1 : ceilf(pixel);
                x = (int)fminf(fmaxf(first, (float)x), (float)mask.x2);
                edges.add(x);
            }
            before = value;
        }
        if (before > 0) edges.add(mask.x2);
    }
    edges.add(-1);
    return edges;
}

// Counts the mask's edges, and with `out` writes where they are, as many rows at a time as fit.
__device__ int find_edges(const Mask& mask, const void* prototypes, bool is_half, int3 samples,
                          const float* coefficients, int* out) {
    __shared__ float logits[TILE];
    __shared__ bool ends_set[THREADS];
    if (mask.x1 >= mask.x2 || mask.y1 >= mask.y2) return 0;
    Tile tile = {logits, (int)mask.x.at(mask.x1)};
    tile.across = min(max(mask.x.sample_after(mask.x2 - 1) - tile.left + 1, 1), samples.x);
    const int most_down = TILE / tile.across, thread = threadIdx.x;
    const float fitting = (most_down - 2) / mask.y.scale + 1;
    const int most_rows = (int)fminf(fmaxf(fitting, 1.f), (float)THREADS);
    const int end = min(mask.y2 + 1, mask.height); // The row below may have to end a run.

    int count = 0;
    bool carried = false;
    for (int first = mask.y1; first < end; first += most_rows) {
        const int rows = min(most_rows, end - first), y = first + thread;
        tile.top = (int)mask.y.at(first);
        tile.down = min(max(mask.y.sample_after(first + rows - 1) - tile.top + 1, 1), most_down);
        if (is_half)
            fill(tile, (const __half*)prototypes, samples, coefficients);
        else
            fill(tile, (const float*)prototypes, samples, coefficients);
        __syncthreads();
        const bool has_row = thread < rows;
        ends_set[thread] =
            has_row && mask.x2 == mask.width && walk_row(mask, tile, y, false, nullptr).ends_set;
        __syncthreads();
        const bool follows_set = thread == 0 ? carried : ends_set[thread - 1];
        carried = ends_set[rows - 1];

        long long total;
        const int mine = has_row ? walk_row(mask, tile, y, follows_set, nullptr).count : 0;
        const int before = count + (int)sum_before(mine, total);
        if (out && mine > 0) walk_row(mask, tile, y, follows_set, out + before);
        count += (int)total;
        __syncthreads();
    }
    return count;
}

// In place, from the end, so that each edge is read before it is replaced.
__device__ void edges_to_lengths(int* runs, int edges, int pixels) {
    for (int last = edges; last >= 0; last -= THREADS) {
        const int at = last - (int)threadIdx.x;
        const int length =
            at < 0 ? 0 : (at < edges ? runs[at] : pixels) - (at > 0 ? runs[at - 1] : 0);
        __syncthreads();
        if (at >= 0) runs[at] = length;
    }
}

// A block takes a detection. With no `runs` it only notes how many it needs, in `ranges`.
__global__ void __launch_bounds__(THREADS, 2)
    trace(const kh::Image* images, const float* transforms, int2 input, const void* tensor,
          HeadShape shape, const void* prototypes, bool is_half, int3 samples, const int* rows,
          const float4* boxes, const int* counts, int capacity, int2* ranges, int* runs, int room) {
    __shared__ float coefficients[MOST_COEFFICIENTS];
    const int frame = blockIdx.z;
    prototypes = (const char*)prototypes +
                 (size_t)frame * samples.x * samples.y * samples.z * (is_half ? 2 : 4);
    for (int index = blockIdx.x; index < counts[frame]; index += gridDim.x) {
        const size_t at = (size_t)frame * capacity + index;
        if (runs && ranges[at].y < 0) continue;
        for (int k = threadIdx.x; k < samples.z; k += THREADS) {
            coefficients[k] = shape.read(tensor, frame, rows[at], shape.first_extra + k);
        }
        __syncthreads();
        const Mask mask = mask_for(boxes[at], images[frame].width, images[frame].height,
                                   transforms ? transforms + 6 * frame : nullptr, input, samples);
        int* out = runs ? runs + (size_t)frame * room + ranges[at].x : nullptr;
        const int edges = find_edges(mask, prototypes, is_half, samples, coefficients, out);
        if (out)
            edges_to_lengths(out, edges, mask.width * mask.height);
        else if (threadIdx.x == 0)
            ranges[at].y = edges > 0 ? edges + 1 : 0;
        __syncthreads();
    }
}

// One block a frame: drops the detections whose masks are empty, and shares out the room.
__global__ void __launch_bounds__(THREADS)
    arrange(int* counts, int capacity, float4* boxes, float* scores, int* class_ids, int* rows,
            int2* ranges, int room) {
    const int count = counts[blockIdx.x];
    const size_t first = (size_t)blockIdx.x * capacity;
    long long kept = 0, used = 0;
    for (int start = 0; start < count; start += THREADS) {
        const bool in_use = start + (int)threadIdx.x < count;
        const size_t from = first + (in_use ? start + threadIdx.x : start);
        const float4 box = boxes[from];
        const float score = scores[from];
        const int class_id = class_ids[from], row = rows[from];
        const int length = in_use ? ranges[from].y : 0;
        long long more_kept, more_used;
        const size_t to = first + kept + sum_before(length > 0, more_kept);
        const long long place = used + sum_before(length, more_used);
        if (length > 0) {
            boxes[to] = box;
            scores[to] = score;
            class_ids[to] = class_id;
            rows[to] = row;
            ranges[to] = place + length <= room ? make_int2((int)place, length) : make_int2(0, -1);
        }
        kept += more_kept;
        used += more_used;
    }
    if (threadIdx.x == 0 && count > 0) counts[blockIdx.x] = (int)kept;
}
