#include "core/library_search.hpp"

#include "core/error.hpp"
#include "support/scoped_variable.hpp"
#include "support/temporary_folder.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace kernhost {
namespace {

using Paths = std::vector<fs::path>;

struct MadeUpRoot {
    testing::TemporaryFolder root;
    testing::ScopedVariable conda{"CONDA_PREFIX", std::nullopt};
    testing::ScopedVariable home{"HOME", "/home/user"};
    LibrarySearch search{{}, root.path()};
};

TEST_CASE_METHOD(MadeUpRoot, "toolkits of any version are found, newest first") {
    const auto old = root.write("usr/local/cuda-9.2/lib64/libnvrtc.so.9.2");
    const auto future = root.write("usr/local/cuda-47.1/lib64/libnvrtc.so.47");
    const auto recent = root.write("usr/local/cuda-12.6/lib64/libnvrtc.so.12");
    root.write("usr/local/cuda-12.6/lib64/libnvrtc-builtins.so.12");
    root.write("usr/local/cuda-12.6/lib64/libnvrtc.so.bak");
    CHECK(search.find("libnvrtc") == Paths{future, recent, old});
    CHECK(search.find("libcudnn").empty());
}

TEST_CASE_METHOD(MadeUpRoot, "links to one library count once, and dangling ones not at all") {
    const auto real = root.write("usr/lib64/libcuda.so.550.1");
    fs::create_symlink(real.filename(), real.parent_path() / "libcuda.so.1");
    fs::create_symlink("gone", real.parent_path() / "libcuda.so.600");
    CHECK(search.find("libcuda") == Paths{real});
}

TEST_CASE_METHOD(MadeUpRoot, "sites come first, then the system, then conda") {
    const auto in_site = root.write("odd [site]/nvidia/cuda_nvrtc/lib/libnvrtc.so.11");
    const auto in_system = root.write("usr/lib/aarch64-linux-gnu/libnvrtc.so.12");
    const auto in_active = root.write("envs/active/lib/libnvrtc.so.13");
    const auto in_home = root.write("home/user/miniforge3/envs/gpu/lib/libnvrtc.so.14");
    conda.set("/envs/active");
    CHECK(LibrarySearch({root.path() / "odd [site]"}, root.path()).find("libnvrtc") ==
          Paths{in_site, in_system, in_active, in_home});
}

TEST_CASE_METHOD(MadeUpRoot, "an override replaces the search") {
    const auto usual = root.write("usr/lib/libnvrtc.so.12");
    const auto other = root.write("other/libnvrtc.so.11");
    const char* name = "KERNHOST_TEST_OVERRIDE";
    const testing::ScopedVariable chosen(name, "");
    CHECK(search.find("libnvrtc", name) == Paths{usual});
    chosen.set(other);
    CHECK(search.find("libnvrtc", name) == Paths{other});
    chosen.set(other.parent_path());
    CHECK(search.find("libnvrtc", name) == Paths{other});
    chosen.set(root.path() / "missing");
    CHECK_THROWS_WITH(search.find("libnvrtc", name), Catch::Matchers::StartsWith(name));
}

} // namespace
} // namespace kernhost
