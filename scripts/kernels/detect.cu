// Decodes a YOLO head into candidates, for detect.py.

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
            if (values[j] > best) {
                best = values[j];
                best_class = k + j;
            }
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
    decode(const void* tensor, HeadShape shape, int head, int rows, int classes, float conf,
           int2 size, int finest_stride, float4* boxes, float* scores, int* class_ids) {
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
    scores[out] =
        shape.is_half
            ? decode_anchor(Anchor<__half>{(const __half*)tensor + at, shape.step()}, anchor, head,
                            offered, conf, size, finest_stride, boxes[out], class_ids[out])
            : decode_anchor(Anchor<float>{(const float*)tensor + at, shape.step()}, anchor, head,
                            offered, conf, size, finest_stride, boxes[out], class_ids[out]);
}
