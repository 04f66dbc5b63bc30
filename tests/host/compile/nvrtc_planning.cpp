#include "compile/compiler.hpp"
#include "compile/nvrtc/nvrtc_choice.hpp"
#include "compile/nvrtc/nvrtc_diagnostics.hpp"
#include "compile/nvrtc/nvrtc_headers.hpp"
#include "compile/nvrtc/nvrtc_options.hpp"
#include "compile/nvrtc/nvrtc_signatures.hpp"
#include "core/text.hpp"
#include "support/scoped_variable.hpp"
#include "support/temporary_folder.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

// The decisions round NVRTC, for versions that the machine need not have.

namespace kernhost {
namespace {

using Catch::Matchers::ContainsSubstring;

DeviceInfo gpu(int architecture, int driver_version) {
    return {
        .kind = DeviceKind::cuda, .architecture = architecture, .driver_version = driver_version};
}

std::string translated(const std::vector<std::string>& options, int version = 12060,
                       bool cubin = true) {
    return joined(nvrtc_options(options, version, {.architecture = 90, .cubin = cubin}), " ");
}

TEST_CASE("the code target is one that the driver loads") {
    const NvrtcAbilities old{.version = 10020, .architectures = {53, 75}};
    const NvrtcAbilities recent{
        .version = 12060, .architectures = {75, 86, 90}, .makes_cubin = true};
    CHECK(code_target(recent, gpu(86, 12000)) == CodeTarget{86, true});
    CHECK(code_target(recent, gpu(86, 0)) == CodeTarget{86, true});
    CHECK(code_target(recent, gpu(89, 12060)) == CodeTarget{86, false});
    CHECK(code_target(old, gpu(53, 10020)) == CodeTarget{53, false});
    CHECK_THROWS_WITH(code_target(recent, gpu(86, 11040)), ContainsSubstring("CUDA 11.4"));
    CHECK_THROWS_WITH(code_target(recent, gpu(89, 12040)), ContainsSubstring("too new"));
    CHECK_THROWS_WITH(code_target(recent, gpu(53, 0)), ContainsSubstring("sm_53"));
}

TEST_CASE("without a usable NVRTC the message says where it looked and what to do") {
    const testing::ScopedVariable no_override("KERNHOST_NVRTC", std::nullopt);
    testing::TemporaryFolder root;
    const auto searched = root.write("usr/local/cuda/lib64/libother.so").parent_path();
    const Compiler compiler(gpu(87, 12020), LibrarySearch({}, root.path()), root.path());
    const auto remedy = ContainsSubstring("nvidia-cuda-nvrtc-cu12");
    CHECK_THROWS_WITH(compiler.compile({}), ContainsSubstring("was not found") &&
                                                ContainsSubstring(searched.string()) && remedy);
    root.write("usr/local/cuda/lib64/libnvrtc.so.12", "not a library");
    CHECK_THROWS_WITH(compiler.compile({}), ContainsSubstring("libnvrtc.so.12: ") && remedy);
}

TEST_CASE("nvcc's options are translated or dropped") {
    const auto defaults = translated({});
    CHECK(defaults == "-default-device -std=c++17 -arch=sm_90");
    CHECK(translated({"-O3", "-g", "-Xcompiler", "-fPIC", "-ccbin=gcc", "-m64", "-lcudadevrt",
                      "--keep", "-arch", "sm_52", "-gencode", "arch=compute_70,code=sm_70"}) ==
          defaults);
    CHECK(translated({"-D", "A=1", "-DB=x y", "-maxrregcount", "32", "-lineinfo", "-Xptxas",
                      "-v,-O2", "-std=c++14", "-arch=sm_90a"}) ==
          "-default-device -DA=1 -DB=x y -maxrregcount=32 -lineinfo --ptxas-options=-v "
          "--ptxas-options=-O2 -std=c++14 -arch=sm_90a");
    CHECK(translated({"-Xptxas=-v", "-std=c++17"}, 10020, false) ==
          "-default-device -std=c++14 -arch=compute_90");
}

TEST_CASE("toolkit headers are found in pip's layout, if their version fits") {
    testing::TemporaryFolder site;
    const auto library = site.write("nvidia/cuda_nvrtc/lib/libnvrtc.so.12");
    site.write("nvidia/cuda_runtime/include/cuda_runtime_api.h", "#define CUDART_VERSION  12040\n");
    const auto runtime = site.write("nvidia/cuda_runtime/include/cuda_fp16.h").parent_path();
    const auto curand = site.write("nvidia/curand/include/curand_kernel.h").parent_path();
    CHECK(toolkit_include_path(library, 12060) ==
          std::vector{fs::canonical(runtime), fs::canonical(curand)});
    CHECK(toolkit_include_path(library, 13000).empty());
}

TEST_CASE("source lines are added to a log that lacks them") {
    const TranslationUnit unit{.text = "#line 20 \"a (1).py\"\nfirst\nsecond\n",
                               .headers = {{"b", "#line 1 \"b.h\"\nthird\n"}}};
    CHECK(readable_diagnostics("a (1).py(21): error: x\n\nb.h(1): warning #1-D: y\n\n"
                               "1 error detected in the compilation of \"k\".\n",
                               unit) ==
          "a (1).py:21: error: x\n  second\nb.h:1: warning: y\n  third");
}

TEST_CASE("a kernel whose symbol holds its types needs no second compilation") {
    const NvrtcOutput built{.ptx = ".visible .entry _Z1kcPf(\n\t.param .u8 a,\n"
                                   "\t.param .u64 .ptr .align 1 b\n)\n{\n}\n"
                                   ".visible .entry idle()\n{\n}\n"};
    const auto kernels = nvrtc_signatures({}, built, [](std::string_view, const auto&) {
        FAIL("compiled again");
        return NvrtcOutput{};
    });
    REQUIRE(kernels.size() == 2);
    CHECK(kernels[0].parameters.at(1).type == "float*");
    CHECK(kernels[0].parameters.at(1).offset == 8);
}

} // namespace
} // namespace kernhost
