#include "payload/host_loader.hpp"

#include "support/temporary_folder.hpp"

#include <catch2/catch_test_macros.hpp>

namespace kernhost::payload {
namespace {

TEST_CASE("the system's C++ runtime is chosen only when it is newer") {
    testing::TemporaryFolder root;
    CHECK_FALSE(newer_cxx_runtime("libstdc++.so.6.0.9", root.path()).has_value());

    const auto file = root.write("usr/lib64/libstdc++.so.6.0.33");
    fs::create_symlink(file.filename(), file.parent_path() / "libstdc++.so.6");
    CHECK(newer_cxx_runtime("libstdc++.so.6.0.9", root.path()) == file.parent_path());
    CHECK_FALSE(newer_cxx_runtime("libstdc++.so.6.0.33", root.path()).has_value());
    CHECK_FALSE(newer_cxx_runtime("libstdc++.so.6.0.100", root.path()).has_value());
}

} // namespace
} // namespace kernhost::payload
