// The positions of the largest values in each row.
#pragma once

#include "common.cuh"

namespace engine {

typedef unsigned long long Key;

// No two in a row are equal, and a larger one goes first. A value that is not a number would be
// ranked anywhere and then lost, so it is a fault.
template <class L, class Memory>
ENGINE_INLINE Key key_of(const Memory& memory, Faults& faults, int row, int position) {
    const float value = L::element(memory, row, position);
    faults.any |= value != value;
    const unsigned bits = __float_as_uint(value == 0 ? 0.f : value);
    return Key(bits >> 31 ? ~bits : bits | 1u << 31) << 32 | ~unsigned(position);
}

// For a few of many: a block narrows its row down by the keys' bytes, and then ranks what is left.
template <class L, class Memory> ENGINE_INLINE void select_top(const Memory& memory) {
    constexpr int ROOM = L::WANTED + 64;
    __shared__ int counts[256], above, chosen_byte, left;
    __shared__ Key keys[ROOM];
    const int row = blockIdx.x;
    Faults faults;
    if (threadIdx.x == 0) above = 0, left = L::LENGTH;
    await_inputs();
    __syncthreads();

    // `left` keys are at least `lowest`. Of those, `above` differ from it in the bytes known so
    // far.
    Key lowest = 0;
    for (int shift = 56; left > ROOM; shift -= 8) {
        if (threadIdx.x < 256) counts[threadIdx.x] = 0;
        __syncthreads();
#pragma unroll 8
        for (int position = threadIdx.x; position < L::LENGTH; position += L::THREADS) {
            const Key key = key_of<L>(memory, faults, row, position);
            if ((key ^ lowest) >> shift < 256) atomicAdd(&counts[key >> shift & 255], 1);
        }
        __syncthreads();
        if (threadIdx.x < 32) {
            // Each lane has eight bytes, and the first lane the largest.
            const int largest = 255 - threadIdx.x * 8;
            int own = 0;
            for (int i = 0; i < 8; ++i) own += counts[largest - i];
            int so_far = own + (threadIdx.x == 0 ? above : 0);
            for (unsigned distance = 1; distance < 32; distance *= 2) {
                const int earlier = __shfl_up_sync(~0u, so_far, distance);
                if (threadIdx.x >= distance) so_far += earlier;
            }
            __syncwarp();
            so_far -= own;
            for (int i = 0; i < 8 && so_far < L::WANTED; ++i) {
                const int with = so_far + counts[largest - i];
                if (with >= L::WANTED) above = so_far, left = with, chosen_byte = largest - i;
                so_far = with;
            }
        }
        __syncthreads();
        lowest |= Key(chosen_byte) << shift;
    }

    if (threadIdx.x == 0) counts[0] = 0;
    __syncthreads();
#pragma unroll 8
    for (int position = threadIdx.x; position < L::LENGTH; position += L::THREADS) {
        const Key key = key_of<L>(memory, faults, row, position);
        if (key >= lowest) keys[atomicAdd(&counts[0], 1)] = key;
    }
    __syncthreads();
    for (int i = threadIdx.x, count = left; i < count; i += L::THREADS) {
        const Key own = keys[i];
        int rank = 0;
#pragma unroll 8
        for (int other = 0; other < count; ++other) rank += keys[other] > own;
        if (rank < L::WANTED) L::store(memory, row, rank, ~unsigned(own));
    }
    faults.report(memory);
}

// For sorting a whole row: each thread counts the keys that go before its own.
template <class L, class Memory> ENGINE_INLINE void rank_all(const Memory& memory) {
    constexpr int BLOCKS = (L::LENGTH + L::THREADS - 1) / L::THREADS;
    __shared__ Key keys[L::THREADS];
    const int row = blockIdx.x / BLOCKS, position = blockIdx.x % BLOCKS * L::THREADS + threadIdx.x;
    Faults faults;
    await_inputs();
    const Key own = key_of<L>(memory, faults, row, min(position, L::LENGTH - 1));
    int rank = 0;
    for (int other = threadIdx.x; other < BLOCKS * L::THREADS; other += L::THREADS) {
        keys[threadIdx.x] = other < L::LENGTH ? key_of<L>(memory, faults, row, other) : 0;
        __syncthreads();
#pragma unroll 16
        for (int i = 0; i < L::THREADS; ++i) rank += keys[i] > own;
        __syncthreads();
    }
    if (position < L::LENGTH && rank < L::WANTED) L::store(memory, row, rank, position);
    faults.report(memory);
}

} // namespace engine
