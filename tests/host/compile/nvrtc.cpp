#include "compile/compiler.hpp"
#include "compile/nvrtc/nvrtc_choice.hpp"
#include "compile/nvrtc/nvrtc_headers.hpp"
#include "core/error.hpp"
#include "support/scoped_variable.hpp"
#include "support/temporary_folder.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>

namespace kernhost {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using testing::ScopedVariable;

/// Every NVRTC from 10.2 to 13 knows this one.
constexpr int turing = 75;
/// None knows this one, so the image is PTX, which tests can read.
constexpr int unknown_gpu = 79;

/// The machine's preferred NVRTC and the toolchain's.
std::vector<fs::path> real_nvrtcs() {
    auto found = LibrarySearch().find("libnvrtc", "KERNHOST_NVRTC");
    found.resize(std::min<std::size_t>(found.size(), 1));
    if (const auto toolchain = environment_variable("KERNHOST_TOOLCHAIN")) {
        const auto pinned = glob_paths(*toolchain + "/lib/libnvrtc.so.*");
        if (!pinned.empty()) found.push_back(pinned.front());
    }
    if (found.empty()) SKIP("NVRTC is not installed");
    return found;
}

/// Runs the rest of the test once for each NVRTC.
fs::path each_nvrtc() {
    const auto found = real_nvrtcs();
    return GENERATE_COPY(from_range(found));
}

struct Nvrtc {
    explicit Nvrtc(const fs::path& path) : library(path), chosen("KERNHOST_NVRTC", path) {}

    CompiledModule compile(KernelSource source, int architecture = turing) const {
        if (source.file.empty()) source.file = folder.path() / "stage.py";
        const DeviceInfo device{.kind = DeviceKind::cuda, .architecture = architecture};
        return Compiler(device, LibrarySearch(), folder.path()).compile(source);
    }

    NvrtcLibrary library;
    testing::ScopedVariable chosen;
    testing::TemporaryFolder folder;
};

/// As in "float* out 8@0, int n 4@8".
std::string layout(const CompiledModule& module, const std::string& name) {
    const auto kernel = std::ranges::find(module.kernels, name, &KernelSignature::name);
    if (kernel == module.kernels.end()) return "missing";
    CHECK(module.image.find(kernel->symbol) != std::string::npos);
    std::vector<std::string> parts;
    parts.reserve(kernel->parameters.size());
    for (const auto& p : kernel->parameters) {
        parts.push_back(formatted("{} {} {}@{}", p.type, p.name, p.size, p.offset));
    }
    return joined(parts);
}

TEST_CASE("NVRTC gives a cubin for a GPU that it knows, else PTX for an older one") {
    const Nvrtc nvrtc(each_nvrtc());
    const KernelSource source{.text = "__global__ void k(float* p) { p[0] *= p[1]; }"};
    CHECK(nvrtc.compile(source).image.starts_with("\177ELF") ==
          nvrtc.library.abilities().makes_cubin);
    CHECK_THAT(nvrtc.compile(source, unknown_gpu).image,
               ContainsSubstring(".target sm_75") && !ContainsSubstring(".ftz"));
}

TEST_CASE("NVRTC is passed over when it does not fit the driver") {
    auto installed = real_nvrtcs();
    const auto release = [](const fs::path& path) {
        return NvrtcLibrary(path).abilities().version / 1000;
    };
    std::ranges::sort(installed, std::greater{}, release);
    if (release(installed.front()) == release(installed.back()))
        SKIP("needs two major versions of NVRTC");
    const DeviceInfo device{.architecture = turing,
                            .driver_version = (release(installed.back()) * 1000) + 990};
    CHECK(fs::equivalent(choose_nvrtc(installed, device).library.path(), installed.back()));
}

TEST_CASE("NVRTC gives the real signature of every kind of kernel") {
    const Nvrtc nvrtc(each_nvrtc());
    const auto module = nvrtc.compile({.text = R"(
        #include <kernhost/image.cuh>
        typedef float real;
        template <class T> struct Traits { typedef T type; };
        __global__ void plain(const real* __restrict__ in, bool flag, float4 v, kh::Image image) {}
        extern "C" __global__ void __launch_bounds__(128) in_c(unsigned char c, short s, int4 q) {}
        namespace ns {
        extern "C" __global__ void inner(double** rows, size_t) {}
        template <class T, int N> __global__ void fill(T* out, typename Traits<T>::type value) {}
        template __global__ void fill<int, 1>(int*, int);
        }
        namespace { __global__ void unnamed(char c) {} }
        #define MAKE(name) extern "C" __global__ void name(long long a, float b) {}
        MAKE(made)
        #define BEGIN namespace hidden {
        #define END }
        BEGIN MAKE(unreachable) END
        #ifdef NEVER
        __global__ void branch(int same, int wrong) {}
        #else
        __global__ void branch(int same, int right) {}
        #endif
        #define T 1)",
                                       .instances = {"ns::fill<real,4>"}});
    CHECK(layout(module, "plain") ==
          "const float* in 8@0, bool flag 1@8, float4 v 16@16, kh::Image image 56@32");
    CHECK(layout(module, "in_c") == "unsigned char c 1@0, short s 2@2, int4 q 16@16");
    CHECK(layout(module, "ns::inner") == "double** rows 8@0, unsigned long  8@8");
    CHECK(layout(module, "ns::fill<real,4>") == "float* out 8@0, float value 4@8");
    CHECK(layout(module, "ns::fill<int, 1>") == "int* out 8@0, int value 4@8");
    CHECK(layout(module, "unnamed") == "char c 1@0");
    CHECK(layout(module, "made") == "long long  8@0, float  4@8");
    CHECK(layout(module, "unreachable") == "  8@0,   4@8");
    CHECK(layout(module, "branch") == "int same 4@0, int  4@4");
    CHECK(module.kernels.size() == 9);
}

TEST_CASE("NVRTC's diagnostics name the user's file and line") {
    Nvrtc nvrtc(each_nvrtc());
    const auto failure = [&](const char* text) {
        return nvrtc.compile(
            {.text = text, .file = nvrtc.folder.path() / "a b.py", .first_line = 40});
    };
    const auto script = (nvrtc.folder.path() / "a b.py").string();
    CHECK_THROWS_WITH(failure("\n__global__ void k() {\n  typo = 1;\n}"),
                      StartsWith(script + ":42: error: identifier \"typo\" is undefined") &&
                          ContainsSubstring("typo = 1;"));
    const auto header = nvrtc.folder.write("sub/wrong.cu", "\r\nint wrong = ;\r\n").string();
    CHECK_THROWS_WITH(failure("#include \"sub/wrong.cu\""), StartsWith(header + ":2: error: "));
    CHECK_THROWS_WITH(failure("#include \"absent.h\""),
                      StartsWith(script + ":40: error: ") && ContainsSubstring("include folders"));
    CHECK_THROWS_WITH(failure("__host__ void f() {}"), ContainsSubstring("__host__ __device__"));
    CHECK_THAT(failure("__global__ void k() {\nint unused; }").log,
               StartsWith(script + ":41: warning: variable \"unused\""));
    CHECK_THROWS_WITH(nvrtc.compile({.options = {"--bogus"}}), ContainsSubstring("--bogus"));
    CHECK_THROWS_AS(nvrtc.compile({.instances = {"absent<int>"}}), CompileError);
}

TEST_CASE("NVRTC gets the right file for each include") {
    Nvrtc nvrtc(each_nvrtc());
    nvrtc.folder.write("math.h",
                       "#pragma once\n#include \"sub/other.h\"\nconstexpr int outer = 1;");
    nvrtc.folder.write("sub/other.h", "#pragma once\n#include \"../math.h\"\n#include \"math.h\"");
    nvrtc.folder.write("sub/math.h", "constexpr int inner = 2;");
    CHECK(nvrtc
              .compile({.text = R"(
        #include "math.h"
        #include "sub/other.h"
        #if 0
        #include "absent.h"
        #endif
        static_assert(outer == 1 && inner == 2 && M_PI > 3, "");)"})
              .log.empty());
    nvrtc.folder.write("endless.h", "#include \"endless.h\"");
    CHECK_THROWS_AS(nvrtc.compile({.text = "#include \"endless.h\""}), CompileError);
}

TEST_CASE("NVRTC takes source and options that were written for nvcc") {
    const Nvrtc nvrtc(each_nvrtc());
    const auto bare = nvrtc.compile({.text = R"(
        typedef unsigned long uint32_t;
        #define FLT_MAX 1
        float helper(float x) { return std::sqrt(x) * M_PI * SCALE; }
        __global__ void k(float* out, ushort a, int32_t b) {
            register uint c = INT_MAX - RAND_MAX;
            constexpr float lowest = -INFINITY;
            out[0] = helper(a + b + c);
            out[1] = lowest;
            static_assert(HUGE_VALF > 3e38F && NAN != NAN, "");
        })",
                                     .options = {"-O3", "-Xcompiler", "-fPIC", "-D", "SCALE=2"}},
                                    unknown_gpu);
    CHECK(bare.log.empty());
    CHECK_THAT(bare.image, ContainsSubstring("-8388608") || ContainsSubstring("0fFF800000"));

    std::string wrapped = "extern \"C\" {\n";
    for (const auto& [name, text] : stand_in_headers(true)) {
        if (name != "kernhost_prelude.h") wrapped += "#include <" + name + ">\n";
    }
    wrapped += R"(
        static_assert(std::numeric_limits<float>::epsilon() == 1.0F / (1 << 23), "");
        static_assert(std::numeric_limits<short>::lowest() == -32768 && std::max(1, 2) == 2, "");
        static_assert(UINT64_MAX == ~uint64_t(0) && sizeof(std::uintptr_t) == 8, "");
        __global__ void k(uint8_t c) { assert(c); std::printf("%d", c); }
        })";
    CHECK(nvrtc.compile({.text = wrapped}).log.empty());
}

TEST_CASE("a module says whether its kernels can reach memory that they are not given") {
    const Nvrtc nvrtc(each_nvrtc());
    const auto has_no_globals = [&](std::string_view before, std::string_view body) {
        const auto text =
            formatted("{}\n__global__ void k(float* x, int i) {{ {} }}", before, body);
        return nvrtc.compile({.text = text}).kernels.at(0).has_no_globals;
    };
    CHECK(has_no_globals("extern __shared__ float tile[];",
                         "const float own[] = {1, 5, 2, 7, 3}; *x = sinf(tile[i]) + own[i];"));
    CHECK(has_no_globals("constexpr int most = 16; __device__ int unused;", "*x = min(i, most);"));
    CHECK_FALSE(has_no_globals("__device__ float total;", "total += *x;"));
    CHECK_FALSE(has_no_globals("__constant__ float table[4];", "*x = table[i];"));
    CHECK_FALSE(has_no_globals("", "static int calls; *x = ++calls;"));
    CHECK_FALSE(has_no_globals("", R"(printf("%d", i);)"));
}

TEST_CASE("NVRTC has half precision with or without the toolkit") {
    const Nvrtc nvrtc(each_nvrtc());
    const KernelSource source{.text = R"(
        #include <cuda_fp16.h>
        #include <math_constants.h>
        __global__ void k(half a, __half2* out, float x) {
            a += __float2half_rn(x * CUDART_PI_F) * -a;
            out[0] = __hfma2(__floats2half2_rn(__half2float(a), x), out[1], out[2] + out[3]);
        })"};
    const auto module = nvrtc.compile(source);
    CHECK(module.log.empty());
    CHECK(layout(module, "k") == "__half a 2@0, __half2* out 8@8, float x 4@16");
    CHECK_THAT(nvrtc.compile(source, unknown_gpu).image,
               ContainsSubstring("cvt.rn.f16.f32") && ContainsSubstring("fma.rn.f16"));
}

TEST_CASE("NVRTC finds the toolkit's headers") {
    const Nvrtc nvrtc(real_nvrtcs().front());
    const auto path = toolkit_include_path(nvrtc.library.path(), nvrtc.library.abilities().version);
    if (path.empty() || !fs::exists(path.front() / "curand_kernel.h")) {
        SKIP("the CUDA toolkit's headers are not installed");
    }
    CHECK(nvrtc
              .compile({.text = R"(
        #include <stdint.h>
        #include <cooperative_groups.h>
        #include <curand_kernel.h>
        __global__ void k(curandState* state, float* out) {
            *out = curand_uniform(state);
            cooperative_groups::this_thread_block().sync();
        })"})
              .log.empty());
}

} // namespace
} // namespace kernhost
