#pragma once

#include "core/files.hpp"

namespace kernhost {

/// NVRTC opens libnvrtc-builtins by bare name, and the system's search may find none, or another
/// version's. This loads the one beside `nvrtc` first, which then answers to that name.
void preload_nvrtc_builtins(const fs::path& nvrtc, int version);

} // namespace kernhost
