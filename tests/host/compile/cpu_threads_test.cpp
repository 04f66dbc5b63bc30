// Indices, shared memory, barriers and warp operations, on both devices.

#include "cpu_test_module.hpp"

#include <bit>

using namespace kernhost;
using namespace kernhost::testing;

TEST_CASE("every thread of a three-dimensional launch runs once, knowing its place") {
    for_each_device([](const DeviceResources& resources) {
        const TestModule module(resources, R"(
            __global__ void number(int* out, int first_to_wait) {
                int thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
                if (thread >= first_to_wait) __syncwarp(1u << thread % 32);
                thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
                int block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
                int i = block * blockDim.x * blockDim.y * blockDim.z + thread;
                out[i] += i;
            })");
        const LaunchShape shape{.grid = {.x = 7, .y = 5, .z = 3},
                                .block = {.x = 5, .y = 3, .z = 4}};
        constexpr int count = 105 * 60;
        for (const int first_to_wait : {0, 37, 59, 60}) {
            CHECK(module.run("number", shape, std::vector<int>(count), first_to_wait) ==
                  counting(count));
        }
    });
}

TEST_CASE("shared memory belongs to one block, and barriers order it") {
    for_each_device([](const DeviceResources& resources) {
        const TestModule module(resources, R"(
            __global__ void scan(int* __restrict__ data) {
                __shared__ int sums[1024];
                int t = threadIdx.x;
                sums[t] = data[blockIdx.x * 1024 + t];
                for (int step = 1; step < 1024; step *= 2) {
                    __syncthreads();
                    int earlier = t >= step ? sums[t - step] : 0;
                    __syncthreads();
                    sums[t] += earlier;
                }
                data[blockIdx.x * 1024 + t] = sums[t];
            })");
        const auto sums = tabulated(16 * 1024, [](int i) { return (i / 1024) * (i % 1024 + 1); });
        CHECK(module.run("scan", {.grid = {.x = 16}, .block = {.x = 1024}},
                         tabulated(16 * 1024, [](int i) { return i / 1024; })) == sums);
    });
}

TEST_CASE("every extern __shared__ array is the same memory") {
    for_each_device([](const DeviceResources& resources) {
        const TestModule module(resources, R"(
            extern __shared__ int outer[];
            template <class T> __device__ T* scratch() {
                extern __shared__ __align__(16) unsigned char bytes[];
                return reinterpret_cast<T*>(bytes);
            }
            extern __shared__ int outer[];
            __global__ void reverse(int* data) {
                extern __shared__ int inner[], pairs[][2];
                int t = threadIdx.x, other = blockDim.x - 1 - t;
                data += blockIdx.x * blockDim.x;
                inner[t] = data[t];
                __syncthreads();
                data[t] = outer[other] + scratch<int>()[other] + pairs[other / 2][other % 2];
            })");
        const LaunchShape shape{.grid = {.x = 40}, .block = {.x = 100}, .shared_bytes = 400};
        CHECK(module.run("reverse", shape, counting(4000)) ==
              tabulated(4000, [](int i) { return 3 * (i / 100 * 100 + 99 - i % 100); }));
    });
}

TEST_CASE("barriers count predicates, and do not wait for threads that have exited") {
    for_each_device([](const DeviceResources& resources) {
        const TestModule module(resources, R"(
            __global__ void count(int* out) {
                int t = threadIdx.x;
                int thirds = __syncthreads_count(t % 3 == 0);
                int all = __syncthreads_and(t < 100), not_all = __syncthreads_and(t != 70);
                int one = __syncthreads_or(t == 99), none = __syncthreads_or(0);
                out[t] = thirds * 10000 + !!all * 1000 + !!not_all * 100 + !!one * 10 + !!none;
            }
            __global__ void leave(int* out) {
                __shared__ int value;
                int t = threadIdx.x;
                if (t < 32 || t >= 96) return;
                if (t == 95) value = 7;
                __syncthreads();
                if (t >= 64) return;
                __syncthreads();
                out[t] = value;
            })");
        CHECK(module.run("count", one_block(100), std::vector<int>(100)) ==
              std::vector<int>(100, 341010));
        CHECK(module.run("leave", one_block(128), std::vector<int>(128)) ==
              tabulated(128, [](int t) { return t / 32 == 1 ? 7 : 0; }));
    });
}

TEST_CASE("shuffles keep to their width and carry 64 bits") {
    for_each_device([](const DeviceResources& resources) {
        const TestModule module(resources, R"(
            __global__ void shuffle(long long* out, int kind, int width) {
                long long mine = threadIdx.x * 0x100000001LL;
                out[threadIdx.x] = kind == 0   ? __shfl_sync(~0u, mine, 11, width)
                                   : kind == 1 ? __shfl_up_sync(~0u, mine, 3, width)
                                   : kind == 2 ? __shfl_down_sync(~0u, mine, 3, width)
                                               : __shfl_xor_sync(~0u, mine, 9, width);
            }
            __global__ void sum_halves(float* data) {
                unsigned mask = threadIdx.x < 16 ? 0xffffu : 0xffff0000u;
                float sum = data[threadIdx.x];
                if (threadIdx.x < 16) sum += __shfl_xor_sync(mask, sum, 8);
                for (int step = 4; step > 0; step /= 2) sum += __shfl_xor_sync(mask, sum, step);
                data[threadIdx.x] = sum;
            })");
        for (const int width : {32, 8}) {
            const auto check = [&](int kind, const auto& source_of) {
                CAPTURE(width, kind);
                CHECK(
                    module.run("shuffle", one_block(64), std::vector<long long>(64), kind, width) ==
                    tabulated(64, [&](int t) { return source_of(t) * 0x100000001LL; }));
            };
            check(0, [&](int t) { return (t / width * width) + (11 % width); });
            check(1, [&](int t) { return t % width >= 3 ? t - 3 : t; });
            check(2, [&](int t) { return (t % width) + 3 < width ? t + 3 : t; });
            check(3, [&](int t) { return (t ^ 9) / width <= t / width ? t ^ 9 : t; });
        }
        CHECK(module.run("sum_halves", one_block(32), std::vector<float>(32, 0.5F)) ==
              tabulated(32, [](int t) { return t < 16 ? 8.0F : 4.0F; }));
    });
}

TEST_CASE("votes see the lanes of one warp, in a partial warp too") {
    for_each_device([](const DeviceResources& resources) {
        const TestModule module(resources, R"(
            __global__ void vote(unsigned* out, int kind) {
                int t = threadIdx.x;
                unsigned mask = t < 32 ? ~0u : 0xffu;
                if (kind == 0) out[t] = __ballot_sync(mask, t % 2);
                if (kind == 1) out[t] = !!__any_sync(mask, t == 35) + 2 * !!__all_sync(mask, t < 39);
                if (kind == 2) out[t] = __match_any_sync(mask, t / 4);
                int same;
                if (kind == 3) out[t] = __match_all_sync(mask, t == 3, &same), out[t] += !!same;
            }
            __global__ void active(unsigned* out) {
                if (threadIdx.x % 4 == 1) out[threadIdx.x] = __activemask();
            })");
        const auto check = [&](int kind, unsigned first_warp, unsigned second_warp) {
            CAPTURE(kind);
            CHECK(module.run("vote", one_block(40), std::vector<unsigned>(40), kind) ==
                  tabulated(40, [&](int t) { return t < 32 ? first_warp : second_warp; }));
        };
        check(0, 0xaaaaaaaa, 0xaa);
        check(1, 2, 1);
        check(3, 0, 0x100);
        CHECK(module.run("vote", one_block(40), std::vector<unsigned>(40), 2) ==
              tabulated(40, [](int t) { return 15U << (t % 32 / 4 * 4); }));
        CHECK(module.run("active", one_block(32), std::vector<unsigned>(32)) ==
              tabulated(32, [](int t) { return t % 4 == 1 ? 0x22222222U : 0U; }));
    });
}

TEST_CASE("ballots and barriers together compact a block in order") {
    for_each_device([](const DeviceResources& resources) {
        const TestModule module(resources, R"(
            __global__ void keep_odd_parity(int* data) {
                __shared__ int counts[32];
                int t = threadIdx.x, value = data[t], keep = __popc(value) % 2;
                unsigned kept = __ballot_sync(~0u, keep);
                if (t % 32 == 0) counts[t / 32] = __popc(kept);
                __syncthreads();
                int place = __popc(kept & ((1u << t % 32) - 1));
                for (int warp = 0; warp < t / 32; ++warp) place += counts[warp];
                if (keep) data[place] = value;
            })");
        const auto values = tabulated(1024, [](int i) { return i * 7919; });
        auto expected = values;
        std::ranges::copy_if(values, expected.begin(),
                             [](unsigned value) { return std::popcount(value) % 2 == 1; });
        CHECK(module.run("keep_odd_parity", one_block(1024), values) == expected);
    });
}

TEST_CASE("atomics lose no update between blocks") {
    for_each_device([](const DeviceResources& resources) {
        const TestModule module(resources, R"(
            __global__ void integers(int* out) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                atomicAdd(out, 2);
                atomicSub(out + 1, 1);
                atomicMax(out + 2, i);
                atomicMin(out + 3, -i);
                atomicOr(out + 4, 1 << i % 8);
                atomicXor(out + 5, i | 1);
                atomicInc((unsigned*)out + 6, 999);
                atomicDec((unsigned*)out + 7, 999);
                if (atomicCAS(out + 8, 0, 5) == 0) atomicAdd(out + 9, 1);
                if (atomicExch(out + 10, 1) == 0) atomicAdd(out + 11, 1);
            }
            __global__ void wide(double* out) {
                __shared__ float local;
                if (threadIdx.x == 0) local = 0;
                __syncthreads();
                atomicAdd(&local, 0.5f);
                atomicAdd(out, 1.0);
                __syncthreads();
                if (threadIdx.x == 0) atomicAdd(out + 1, (double)local);
            })");
        const LaunchShape shape{.grid = {.x = 1024}, .block = {.x = 256}};
        constexpr int n = 1024 * 256;
        CHECK(
            module.run("integers", shape, std::vector<int>(12)) ==
            std::vector{2 * n, -n, n - 1, 1 - n, 255, 0, n % 1000, 1000 - (n % 1000), 5, 1, 1, 1});
        CHECK(module.run("wide", shape, std::vector<double>(2)) == std::vector<double>{n, n / 2.0});
    });
}
