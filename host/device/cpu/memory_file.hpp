#pragma once

#include "core/files.hpp"

namespace kernhost::cpu {

/// A module's image as a file that is on no disk. Throws Error.
FileDescriptor memory_file(std::string_view image);

} // namespace kernhost::cpu
