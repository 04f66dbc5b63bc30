// Greedy non-maximum suppression inside a model, with a block for each row of sorted boxes.
#pragma once

#include "common.cuh"

namespace engine {

ENGINE_INLINE bool overlap_exceeds(float4 a, float4 b, float limit) {
    const float width = fminf(a.z, b.z) - fmaxf(a.x, b.x);
    const float height = fminf(a.w, b.w) - fmaxf(a.y, b.y);
    if (width <= 0 || height <= 0) return false;
    const float both = width * height;
    return both / ((a.z - a.x) * (a.w - a.y) + (b.z - b.x) * (b.w - b.y) - both) > limit;
}

template <class L, class Memory> ENGINE_INLINE void suppress(const Memory& memory) {
    constexpr int WORDS = (L::BOXES + 31) / 32;
    __shared__ unsigned alive[WORDS];
    __shared__ int end;
    const int row = blockIdx.x;
    for (int word = threadIdx.x; word < WORDS; word += L::THREADS) alive[word] = 0;
    if (threadIdx.x == 0) end = 0;
    await_inputs();
    __syncthreads();
    for (int box = threadIdx.x; box < L::BOXES; box += L::THREADS) {
        if (!L::takes_part(memory, row, box)) continue;
        atomicOr(&alive[box / 32], 1u << box % 32);
        atomicMax(&end, box + 1);
    }
    __syncthreads();

    int kept = 0;
    for (int best = 0; kept < L::MOST; ++kept, ++best) {
        while (best < end && alive[best / 32] >> best % 32 == 0) best = (best / 32 + 1) * 32;
        if (best >= end) break;
        best += __ffs(alive[best / 32] >> best % 32) - 1;
        __syncthreads();
        if (threadIdx.x == 0) L::store(memory, row, kept, best);
        const float4 winner = L::box(memory, row, best);
        for (int box = best + 1 + threadIdx.x; box < end; box += L::THREADS) {
            if (overlap_exceeds(winner, L::box(memory, row, box), L::overlap())) {
                atomicAnd(&alive[box / 32], ~(1u << box % 32));
            }
        }
        __syncthreads();
    }
    for (int place = kept + threadIdx.x; place < L::MOST; place += L::THREADS) {
        L::store(memory, row, place, -1);
    }
}

} // namespace engine
