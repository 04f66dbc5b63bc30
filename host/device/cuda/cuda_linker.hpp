#pragma once

#include "device/cuda/context.hpp"

namespace kernhost::cuda {

/// A cubin. Throws DeviceError with the linker's messages.
std::string link_code(const SharedContext& context, std::span<const LinkInput> inputs);

} // namespace kernhost::cuda
