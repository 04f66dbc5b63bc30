#pragma once

#include <cuda_fp16.h>

// How a batch of heads lies in memory. Its fields are those of HeadShape in detect.py.
struct HeadShape {
    int is_half, anchors, channels, channels_first;
    int rows_for_an_anchor; // Candidates: more than one when each class is offered.
    int first_extra;        // The channel where coefficients, keypoints or the angle start.

    __device__ size_t start(int frame, int anchor) const {
        return (size_t)frame * anchors * channels +
               (channels_first ? anchor : (size_t)anchor * channels);
    }
    __device__ int step() const { return channels_first ? anchors : 1; }

    // A channel of the anchor that the candidate `row` came from.
    __device__ float read(const void* tensor, int frame, int row, int channel) const {
        const size_t at = start(frame, row / rows_for_an_anchor) + (size_t)channel * step();
        return is_half ? (float)((const __half*)tensor)[at] : ((const float*)tensor)[at];
    }
};
