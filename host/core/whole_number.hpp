#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>

namespace kernhost {

/// Nothing unless the text is digits alone, and fits a `Number`.
template <std::unsigned_integral Number = std::uint64_t>
std::optional<Number> parse_whole_number(std::string_view text) {
    Number number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

} // namespace kernhost
