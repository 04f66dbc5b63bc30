#pragma once

#include "device/cuda/context.hpp"

namespace kernhost::cuda {

struct LinkInput {
    /// In the order of CUjitInputType.
    enum class Kind : std::uint8_t { cubin, ptx, fatbin, object, library };

    Kind kind = Kind::cubin;
    std::string code;
    /// For messages.
    std::string name;
};

/// A cubin. Throws DeviceError with the linker's messages.
std::string link_code(const SharedContext& context, std::span<const LinkInput> inputs);

} // namespace kernhost::cuda
