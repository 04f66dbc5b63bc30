#pragma once

#include "core/files.hpp"

namespace kernhost {

/// Whether a library that needs `soname` may need help to find it. Not so for the driver: the
/// device has loaded the right one.
bool is_nvidia_library(std::string_view soname);

/// Loads `soname` from wherever it is installed, so that the loader need not find it.
bool preload(const std::string& soname, const std::vector<fs::path>& folders);

} // namespace kernhost
