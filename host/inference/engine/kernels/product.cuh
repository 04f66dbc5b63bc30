// The product of two computed matrices, as in attention, in floats.
#pragma once

#include "common.cuh"

namespace engine {

// A block of 16 x 16 threads makes a square tile, and each thread EACH x EACH of its elements.
template <class L, class Memory> ENGINE_INLINE void product(const Memory& memory) {
    constexpr int SIDE = 16 * L::EACH, DEPTH = 32, LOADS = SIDE * DEPTH / 256;
    constexpr unsigned across = (L::N + SIDE - 1) / SIDE, down = (L::M + SIDE - 1) / SIDE;
    __shared__ float left[DEPTH][SIDE + 1], right[DEPTH][SIDE + 1];
    const int matrix = blockIdx.x / (across * down);
    const int top = blockIdx.x / across % down * SIDE, first = blockIdx.x % across * SIDE;
    const int row = threadIdx.x / 16, column = threadIdx.x % 16;

    // Neighbouring threads load what is adjacent in memory. The result is (side, depth).
    const auto place = [](int turn, bool depth_is_adjacent) {
        const unsigned item = turn * 256 + threadIdx.x;
        return depth_is_adjacent ? make_int2(item / DEPTH, item % DEPTH)
                                 : make_int2(item % SIDE, item / SIDE);
    };
    float next_left[LOADS], next_right[LOADS], sums[L::EACH][L::EACH] = {};
    await_inputs();
    // Each turn asks for the next slice before it multiplies this one.
#pragma unroll 1
    for (int k = 0; k < L::K + DEPTH; k += DEPTH) {
#pragma unroll
        for (int turn = 0; turn < LOADS; ++turn) {
            const int2 a = place(turn, L::LEFT_ALONG_K), b = place(turn, L::RIGHT_ALONG_K);
            if (k > 0) left[a.y][a.x] = next_left[turn], right[b.y][b.x] = next_right[turn];
            const float from_left =
                L::left(memory, matrix, min(top + a.x, L::M - 1), min(k + a.y, L::K - 1));
            const float from_right =
                L::right(memory, matrix, min(k + b.y, L::K - 1), min(first + b.x, L::N - 1));
            next_left[turn] = k + a.y < L::K ? from_left : 0.f;
            next_right[turn] = k + b.y < L::K ? from_right : 0.f;
        }
        if (k == 0) continue;
        __syncthreads();
#pragma unroll 8
        for (int depth = 0; depth < DEPTH; ++depth) {
#pragma unroll
            for (int i = 0; i < L::EACH * L::EACH; ++i) {
                const int m = i / L::EACH, n = i % L::EACH;
                sums[m][n] += left[depth][m * 16 + row] * right[depth][n * 16 + column];
            }
        }
        __syncthreads();
    }
    Faults faults;
#pragma unroll
    for (int i = 0; i < L::EACH * L::EACH; ++i) {
        const int m = i / L::EACH, n = i % L::EACH;
        const int y = top + m * 16 + row, x = first + n * 16 + column;
        if (y < L::M && x < L::N) L::finish(memory, faults, matrix, y, x, sums[m][n]);
    }
    faults.report(memory);
}

} // namespace engine
