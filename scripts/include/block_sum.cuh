#pragma once

// The sum of `value` over the block's earlier threads; `total` gets that over all of them.
// Every thread must call it, and the block is whole warps. It acts as a barrier.
__device__ inline long long sum_before(long long value, long long& total) {
    __shared__ long long warp_sums[32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    long long sum = value;
    for (int gap = 1; gap < 32; gap *= 2) {
        const long long earlier = __shfl_up_sync(~0u, sum, gap);
        if (lane >= gap) sum += earlier;
    }
    if (lane == 31) warp_sums[warp] = sum;
    __syncthreads();
    total = 0;
    for (int other = 0; other < (int)blockDim.x / 32; ++other) {
        if (other == warp) sum += total;
        total += warp_sums[other];
    }
    __syncthreads();
    return sum - value;
}
