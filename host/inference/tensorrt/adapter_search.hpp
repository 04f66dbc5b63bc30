#pragma once

#include "core/runtime_layout.hpp"
#include "inference/tensorrt/release.hpp"

namespace kernhost::tensorrt {

/// The adapter for the TensorRT in `library`: the one that KERNHOST_TENSORRT_ADAPTER names, one in
/// the runtime, or one in the cache, which is compiled if need be. Throws InputError.
fs::path adapter_for(const fs::path& library, const Release& release, const RuntimeLayout& layout);

} // namespace kernhost::tensorrt
