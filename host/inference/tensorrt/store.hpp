#pragma once

#include "core/files.hpp"

// The part of the cache that holds compiled adapters and built engines.

namespace kernhost::tensorrt {

/// It may not exist yet.
fs::path store_folder();

/// Makes the folder, and waits until no other thread or process is making something in it. They
/// take turns because a build times the GPU, and needs most of a small board's memory. Throws Error
/// if the folder cannot be written.
FileDescriptor lock_store();

} // namespace kernhost::tensorrt
