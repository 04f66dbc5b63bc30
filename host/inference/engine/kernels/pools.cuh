// Several ever wider maximum pools of one small picture, as in a YOLO's spatial pyramid.
#pragma once

#include "common.cuh"

namespace engine {

// A block has four channels and a thread for each pixel. Each level widens the one before it, first
// across and then down.
template <class L, class Memory> ENGINE_INLINE void pools(const Memory& memory) {
    __shared__ float4 planes[2][L::THREADS];
    const int y = threadIdx.x / L::WIDTH, x = threadIdx.x % L::WIDTH;
    await_inputs();
    float4 own = L::pixel(memory, blockIdx.x, y, x);
    Faults faults;
#pragma unroll
    for (int pass = 0; pass < 2 * L::LEVELS; ++pass) {
        const bool down = pass % 2 == 1;
        planes[down][threadIdx.x] = own;
        __syncthreads();
#pragma unroll
        for (int away = -L::WIDENING; away <= L::WIDENING; ++away) {
            if (away == 0) continue;
            const float4 other = down ? planes[1][clamped(y + away, L::HEIGHT) * L::WIDTH + x]
                                      : planes[0][y * L::WIDTH + clamped(x + away, L::WIDTH)];
            own = make_float4(larger(own.x, other.x), larger(own.y, other.y),
                              larger(own.z, other.z), larger(own.w, other.w));
        }
        if (down) L::store(memory, faults, pass / 2, blockIdx.x, y, x, own);
    }
    faults.report(memory);
}

} // namespace engine
