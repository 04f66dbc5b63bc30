// The forms that kernels, parameters and globals take, on both devices.

#include "cpu_test_module.hpp"

#include "core/error.hpp"

#include <array>
#include <cstdio>
#include <fcntl.h>
#include <unistd.h>

using namespace kernhost;
using namespace kernhost::testing;

TEST_CASE("kernels are found in namespaces, macros, linkage blocks and templates") {
    for_each_device([](const DeviceResources& resources) {
        auto source = in_script(R"(
            extern "C" {
            #include <stdio.h>
            #include <math.h>
            #include <stdint.h>
            #include <float.h>
            #include <cmath>
            __global__ void plain(int* out) { *out = uint8_t(257) + (FLT_MAX < 0); }
            }
            namespace a { namespace b { __global__ void nested(int* out); } }
            void __global__ a::b::nested(int* out) { *out = 2; }
            #define KERNEL(name, value) extern "C" __global__ void name(int* out) { *out = value; }
            KERNEL(gamma_curve, 3)
            #if 0
            __global__ void absent(int* out) {}
            #endif
            template <class T, int N> __global__ void unrolled(T* out) {
                #pragma unroll N
                for (int i = 0; i < N; ++i) *out += STEP * TWICE(ON);
            })");
        source.instances = {"unrolled<int, 4>"};
        source.options = {"-DSTEP=5", "-D", "ON", "-DTWICE(x)=(2*x)", "-O3", "--fmad=false"};
        const TestModule module(resources, source);

        const auto result = [&](std::string_view name) {
            return module.run(name, one_block(1), std::vector<int>(1)).front();
        };
        CHECK(module.compiled().kernels.size() == 4);
        CHECK(result("plain") == 1);
        CHECK(result("a::b::nested") == 2);
        CHECK(result("gamma_curve") == 3);
        CHECK(result("unrolled<int, 4>") == 40);
        CHECK(module.signature("unrolled<int, 4>").parameters.at(0).name == "out");
    });
}

TEST_CASE("parameters are described and passed as a GPU lays them out") {
    for_each_device([](const DeviceResources& resources) {
        const TestModule module(resources, R"(
            typedef double real;
            struct Range { short low; int high; };
            __global__ void mixed(real* out, char c, float4 v, bool b, Range range, const real d,
                                  const uchar3* __restrict__ unused) {
                *out = c + v.w + b + range.low + range.high + d + (unused != nullptr);
            }
            __global__ void nothing() {})");
        const auto& parameters = module.signature("mixed").parameters;
        CHECK(tabulated(
                  7,
                  [&](int i) {
                      const auto& one = parameters.at(i);
                      return formatted("{} {} {}+{}", one.type, one.name, one.offset, one.size);
                  }) == std::vector<std::string>{"double* out 0+8", "char c 8+1", "float4 v 16+16",
                                                 "bool b 32+1", "Range range 36+8", "double d 48+8",
                                                 "const uchar3* unused 56+8"});
        struct Range {
            short low;
            int high;
        };
        CHECK(module.run("mixed", one_block(1), std::vector<double>(1), char{1},
                         std::array{0.F, 0.F, 0.F, 20.F}, true, Range{.low = 300, .high = 4000},
                         0.5, DevicePtr{0}) == std::vector{4322.5});
        CHECK_NOTHROW(module.stream().submit(module.launch("nothing", one_block(1))));
    });
}

TEST_CASE("the host reads and writes a module's globals, and each load has its own") {
    for_each_device([](const DeviceResources& resources) {
        const TestModule module(resources, R"(
            __constant__ int weights[3] = {1, 2, 3};
            __device__ int calls;
            __global__ void weigh(int* data) {
                data[threadIdx.x] = __ldg(data + threadIdx.x) * weights[threadIdx.x];
                atomicAdd(&calls, 1);
            })");
        CHECK(module.run("weigh", one_block(3), std::vector{5, 5, 5}) == std::vector{5, 10, 15});

        const auto weights = module.module().global("weights").value_or(GlobalVariable{});
        const std::array replacement = {7, 8, 9};
        REQUIRE(weights.bytes == sizeof replacement);
        module.copy(weights.address, TestModule::address_of(replacement.data()), weights.bytes);
        CHECK(module.run("weigh", one_block(3), std::vector{1, 1, 1}) == std::vector{7, 8, 9});

        const auto calls_in = [&](Module& loaded) {
            const auto global = loaded.global("calls").value_or(GlobalVariable{});
            REQUIRE(global.bytes == sizeof(int));
            int calls = -1;
            module.copy(TestModule::address_of(&calls), global.address, sizeof calls);
            return calls;
        };
        CHECK(calls_in(module.module()) == 6);
        CHECK(calls_in(*resources.device->load_module(module.compiled().image)) == 0);
        CHECK_FALSE(module.module().global("missing"));
    });
}

TEST_CASE("launch bounds limit a kernel's block") {
    for_each_device([](const DeviceResources& resources) {
        auto source = in_script(R"(
            template <int N> __global__ void __launch_bounds__(N << 1, 2) bounded(int* out) {
                atomicAdd(out, 1);
            }
            __global__ void unbounded(int* out) { *out = 1; })");
        source.instances = {"bounded<64>"};
        const TestModule module(resources, source);
        const auto limit = [&](std::string_view name) {
            return module.module().kernel(module.signature(name).symbol)->max_threads_per_block();
        };
        CHECK(limit("bounded<64>") == 128);
        CHECK(limit("unbounded") == 1024);
        CHECK(module.run("bounded<64>", one_block(128), std::vector<int>(1)) == std::vector{128});
        CHECK_THROWS_AS(module.run("bounded<64>", one_block(129), std::vector<int>(1)), Error);
    });
}

TEST_CASE("a kernel reads and writes pixels through the image header") {
    for_each_device([](const DeviceResources& resources) {
        const TestModule module(resources, R"(
            #include <kernhost/image.cuh>
            __global__ void swap_channels(unsigned char* pixels) {
                kh::Image in = {{pixels}, {6}, 2, 1, kh::rgb, kh::bt601_full}, out = in;
                out.format = kh::bgr;
                out.set(threadIdx.x, 0, in.rgb(threadIdx.x, 0));
            })");
        using Bytes = std::vector<unsigned char>;
        CHECK(module.run("swap_channels", one_block(2), Bytes{1, 2, 3, 4, 5, 6}) ==
              Bytes{3, 2, 1, 6, 5, 4});
    });
}

TEST_CASE("a kernel's printf reaches standard output") {
    for_each_device([](const DeviceResources& resources) {
        const TestModule module(resources, R"(
            __global__ void greet(float value) {
                if (threadIdx.x == 3) printf("%s %d %.1f\n", "thread", threadIdx.x, value);
            })");
        const auto launch = module.launch("greet", one_block(8), 2.5F);
        TemporaryFolder folder;
        const auto path = folder.write("output");
        const FileDescriptor file(open(path.c_str(), O_WRONLY));
        const FileDescriptor original(dup(STDOUT_FILENO));

        std::fflush(stdout);
        dup2(file.get(), STDOUT_FILENO);
        module.stream().submit(launch);
        module.stream().synchronize();
        std::fflush(stdout);
        dup2(original.get(), STDOUT_FILENO);
        CHECK(read_file(path) == "thread 3 2.5\n");
    });
}
