#pragma once

#include "core/files.hpp"

namespace kernhost {

/// Tells other processes that an output is writing this file, whatever they call it. That ends when
/// this process ends, or closes any of its descriptors of the file.
void mark_as_being_written(const FileDescriptor& file);
bool is_being_written(const fs::path& file);

} // namespace kernhost
