#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>

// Half precision on the host.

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

/// Rounds to the nearest. The compiler's _Float16 is a slow library call on most x86-64 targets.
inline std::uint16_t to_half(float value) {
    const auto sign = std::bit_cast<std::uint32_t>(value) >> 16 & 0x8000U;
    const float size = std::fabs(value);
    if (!(size < 65520)) return sign | (std::isnan(value) ? 0x7e00U : 0x7c00U);
    // Floats near a half have steps of 2^-24, as subnormal halves do, so the addition rounds.
    if (size < 0x1p-14F) return sign | (std::bit_cast<std::uint32_t>(size + 0.5F) & 0x7ffU);
    const auto bits = std::bit_cast<std::uint32_t>(size) - ((127U - 15) << 23);
    return sign | (bits + 0xfffU + (bits >> 13 & 1)) >> 13;
}

inline float from_half(std::uint16_t bits) {
    const std::uint32_t size = bits & 0x7fffU;
    const float value = size >= 0x7c00U ? std::bit_cast<float>(size << 13 | 0x7f800000U)
                                        : std::bit_cast<float>(size << 13) * 0x1p112F;
    return (bits & 0x8000U) != 0 ? -value : value;
}

} // namespace kernhost::engine
