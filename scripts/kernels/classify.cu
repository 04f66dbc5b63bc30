// Turns a classifier's output into candidates, for classify.py.

#include <cuda_fp16.h>

enum Activation { automatic, softmax, sigmoid, none };

// A warp takes a frame. Values that are a distribution already are left as they are.
__global__ void score(const void* tensor, bool is_half, int classes, int activation, float4* boxes,
                      float* scores, int* class_ids) {
    const size_t first = (size_t)blockIdx.x * classes;
    const auto value = [&](int k) {
        const size_t at = first + k;
        return is_half ? (float)((const __half*)tensor)[at] : ((const float*)tensor)[at];
    };
    float least = INFINITY, most = -INFINITY, sum = 0, exponentials = 0;
    for (int k = threadIdx.x; k < classes; k += 32) {
        least = fminf(least, value(k));
        most = fmaxf(most, value(k));
        sum += value(k);
    }
    for (int gap = 16; gap > 0; gap /= 2) {
        least = fminf(least, __shfl_xor_sync(~0u, least, gap));
        most = fmaxf(most, __shfl_xor_sync(~0u, most, gap));
        sum += __shfl_xor_sync(~0u, sum, gap);
    }
    if (activation == automatic) activation = least >= 0 && fabsf(sum - 1) < 0.01f ? none : softmax;
    for (int k = threadIdx.x; k < classes; k += 32) exponentials += expf(value(k) - most);
    for (int gap = 16; gap > 0; gap /= 2) exponentials += __shfl_xor_sync(~0u, exponentials, gap);

    for (int k = threadIdx.x; k < classes; k += 32) {
        scores[first + k] = activation == softmax   ? expf(value(k) - most) / exponentials
                            : activation == sigmoid ? 1 / (1 + expf(-value(k)))
                                                    : value(k);
        class_ids[first + k] = k;
        boxes[first + k] = make_float4(-1e9f, -1e9f, 1e9f, 1e9f); // NMS clips it to the picture.
    }
}
