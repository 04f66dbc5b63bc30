#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

// Decides from a tensor's values whether half precision can hold it.

namespace kernhost::engine {

/// A NaN counts as larger than any number.
inline float largest_magnitude(std::span<const float> values) {
    std::uint32_t largest = 0;
    for (const float value : values) {
        largest = std::max(largest, std::bit_cast<std::uint32_t>(value) & 0x7fffffffU);
    }
    return std::bit_cast<float>(largest);
}

/// Whether a tensor with this largest magnitude keeps its digits in halves, with room for inputs
/// that drive it eight times as far.
constexpr bool suits_halves(float largest) {
    return largest == 0 || (largest > 1e-3F && largest < 65504.F / 8);
}

} // namespace kernhost::engine
