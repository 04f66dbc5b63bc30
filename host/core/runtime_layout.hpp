#pragma once

#include "core/files.hpp"

namespace kernhost {

/// Where things are in the unpacked runtime. cmake/runtime.cmake lays it out.
struct RuntimeLayout {
    fs::path root;

    [[nodiscard]] fs::path host_library() const { return root / "lib/libkernhost.so"; }
    [[nodiscard]] fs::path python_home() const { return root / "bundled"; }
    /// Runs as `kernhost python`; it is sys.executable.
    [[nodiscard]] fs::path python_executable() const { return root / "bundled/bin/python3"; }
    [[nodiscard]] fs::path bundled_libraries() const { return root / "bundled/lib"; }
    [[nodiscard]] fs::path cpu_onnxruntime() const {
        return bundled_libraries() / "libonnxruntime.so.1";
    }
    [[nodiscard]] fs::path scripts() const { return root / "share/scripts"; }
    [[nodiscard]] fs::path pipelines() const { return root / "share/pipelines"; }
    [[nodiscard]] fs::path templates() const { return root / "share/templates"; }
};

} // namespace kernhost
