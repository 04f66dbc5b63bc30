#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

// Converts between floats and the bits of a float16. On most x86-64 targets the compiler's own
// conversions are library calls, which are several times slower.

namespace kernhost::graph {

/// Rounds to the nearest float16.
inline std::uint16_t to_half(float value) {
    const auto sign = std::bit_cast<std::uint32_t>(value) >> 16 & 0x8000U;
    const float size = std::fabs(value);
    if (!(size < 65520)) return sign | (std::isnan(value) ? 0x7e00U : 0x7c00U);
    // Floats near 0.5 have steps of 2^-24, as subnormal halves do, so the addition rounds.
    if (size < 0x1p-14F) return sign | (std::bit_cast<std::uint32_t>(size + 0.5F) & 0x7ffU);
    const auto bits = std::bit_cast<std::uint32_t>(size) - ((127U - 15) << 23);
    return sign | (bits + 0xfffU + (bits >> 13 & 1)) >> 13;
}

inline float from_half(std::uint16_t half) {
    const std::uint32_t bits = half;
    // The product moves the exponent to a float's bias, and is exact for subnormal halves too.
    auto magnitude =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>((bits & 0x7FFFU) << 13) * 0x1p112F);
    if ((bits & 0x7C00U) == 0x7C00U) magnitude |= 0x7F800000U;
    return std::bit_cast<float>(magnitude | ((bits & 0x8000U) << 16));
}

} // namespace kernhost::graph
