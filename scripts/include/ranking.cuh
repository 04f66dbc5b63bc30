#pragma once

// Puts a frame's candidates in order of score. Every thread of a block of THREADS must call these.

#include "block_sum.cuh"
#include "geometry.cuh"

// The score's bits, then the row inverted: a larger key is a better candidate, and none are equal.
typedef unsigned long long Key;

__device__ inline Key key_for(float score, int row) {
    return (Key)__float_as_uint(score) << 32 | ~(unsigned)row;
}
__device__ inline float score_of(Key key) { return __uint_as_float((unsigned)(key >> 32)); }
__device__ inline int row_of(Key key) { return ~(unsigned)key; }

// Returns how many rows are above `conf`. The first THREADS of their keys, in no order, go to
// `few`, and the others to their own places in `keys`.
template <class Filter>
__device__ int collect_keys(const float* scores, int rows, float conf, bool filters, Filter wanted,
                            Key* few, Key* keys) {
    constexpr int AT_ONCE = 17; // The usual 8,400 rows then take one round of loads.
    __shared__ int found;
    if (threadIdx.x == 0) found = 0;
    __syncthreads();
    for (int first = threadIdx.x; first < rows; first += AT_ONCE * THREADS) {
        float score[AT_ONCE];
        unsigned passed = 0;
#pragma unroll
        for (int k = 0; k < AT_ONCE; ++k) {
            score[k] = first + k * THREADS < rows ? scores[first + k * THREADS] : conf;
        }
#pragma unroll
        for (int k = 0; k < AT_ONCE; ++k) passed |= (unsigned)takes_part(score[k], conf) << k;
        for (unsigned left = filters ? passed : 0; left; left &= left - 1) {
            if (!wanted(first + (__ffs(left) - 1) * THREADS)) passed ^= left & -left;
        }
        if (!passed) continue;
        int at = atomicAdd(&found, __popc(passed));
#pragma unroll
        for (int k = 0; k < AT_ONCE; ++k) {
            if (!(passed >> k & 1)) continue;
            const Key key = key_for(score[k], first + k * THREADS);
            if (at < THREADS)
                few[at] = key;
            else
                keys[at] = key;
            ++at;
        }
    }
    __syncthreads();
    return found;
}

// How many of the threads' keys are better than `mine`. They are counted into bins by score, so
// that only those in one bin need comparing. `room` is overwritten.
__device__ inline int rank_among_few(Key* room, Key mine, bool has_one) {
    __shared__ int sizes[THREADS], starts[THREADS];
    const int bin = (int)fminf(fmaxf((1 - score_of(mine)) * THREADS, 0.f), THREADS - 1.f);
    sizes[threadIdx.x] = 0;
    __syncthreads();
    const int in_bin = has_one ? atomicAdd(&sizes[bin], 1) : 0;
    __syncthreads();
    long long total;
    starts[threadIdx.x] = (int)sum_before(sizes[threadIdx.x], total);
    __syncthreads();
    const int start = starts[bin];
    if (has_one) room[start + in_bin] = mine;
    __syncthreads();
    int rank = start;
    for (int k = 0; has_one && k < sizes[bin]; ++k) rank += room[start + k] > mine;
    return rank;
}

// Leaves all that `collect_keys` found in `keys`, best first. It is a bitonic network in which
// every comparison points the same way, so that the places past `count` need no memory.
__device__ inline void sort_many(const Key* few, Key* keys, int count) {
    keys[threadIdx.x] = few[threadIdx.x];
    __syncthreads();
    for (int run = 2; run / 2 < count; run *= 2) {
        for (int gap = run / 2; gap > 0; gap /= 2) {
            for (int pair = threadIdx.x;; pair += THREADS) {
                const int low = 2 * pair - (pair & (gap - 1));
                if (low >= count) break;
                const int high = gap == run / 2 ? low ^ (run - 1) : low + gap;
                if (high >= count) continue;
                const Key a = keys[low], b = keys[high];
                if (a < b) {
                    keys[low] = b;
                    keys[high] = a;
                }
            }
            __syncthreads();
        }
    }
}
