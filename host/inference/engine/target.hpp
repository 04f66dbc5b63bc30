#pragma once

#include "device/device.hpp"

namespace kernhost::engine {

/// What a plan takes from the GPU that it is made for.
struct Target {
    /// The compute capability whose instructions the kernels use, as in 87.
    int architecture = 0;
    int processors = 0;
    /// The most that a block asks for. Every later GPU has as much, so a plan also runs there.
    int shared_bytes = 0;

    /// All that the blocks on one processor share.
    [[nodiscard]] int shared_bytes_of_a_processor() const;
};

/// For a GPU that need not be present, with the size of a usual one of its kind.
Target usual_target(int architecture);

/// The device's own, unless KERNHOST_ENGINE_ARCH names an earlier GPU. The cpu device stands in for
/// a small sm_80. Throws InputError for a wrong setting.
Target target_of(const Device& device);

/// Reads "sm_87" or "87". `origin` starts the InputError's message.
int parse_architecture(std::string_view text, std::string_view origin);

} // namespace kernhost::engine
