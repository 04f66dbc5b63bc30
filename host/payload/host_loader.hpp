#pragma once

#include "core/runtime_layout.hpp"

namespace kernhost::payload {

using HostMain = int(int argc, char** argv);

/// The system's folder whose libstdc++ is newer than the file name `bundled`, such as
/// "libstdc++.so.6.0.33". `root` stands in for "/" in tests.
std::optional<fs::path> newer_cxx_runtime(std::string_view bundled, const fs::path& root = "/");

/// Loads the C++ runtime, Python and the host library, and returns kh_main. Throws Error.
HostMain* load_host(const RuntimeLayout& runtime);

/// Writes the message as the log would. The launcher is too small to link the log.
void report_failure(std::string_view message);

} // namespace kernhost::payload
