#pragma once

#include "core/files.hpp"

#include <map>

namespace kernhost {

/// Goes before every source, as nvcc's implicit includes do.
constexpr std::string_view prelude_directive = "#include <kernhost_prelude.h>\n";

/// The prelude and our stand-ins for the host's headers, by name. Without a toolkit, stand-ins for
/// its most used headers are among them.
std::map<std::string, std::string> stand_in_headers(bool has_toolkit);

/// The folders near a libnvrtc that hold a toolkit's basic headers, nearest first.
std::vector<fs::path> toolkit_folders_near(const fs::path& library);

/// The include path for the first of those whose major version is NVRTC's, or nothing.
std::vector<fs::path> toolkit_include_path(const fs::path& library, int nvrtc_version);

} // namespace kernhost
