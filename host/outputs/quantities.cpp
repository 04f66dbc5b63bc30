#include "outputs/quantities.hpp"

#include "core/text.hpp"

#include <charconv>
#include <map>

namespace kernhost {
namespace {

std::optional<double> in_units(std::string_view text, const std::map<std::string, double>& units,
                               double limit) {
    double number = 0;
    const auto [end, error] =
        std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
    const auto unit = units.find(lower_case({end, text.end()}));
    if (error != std::errc() || unit == units.end()) return std::nullopt;
    number *= unit->second;
    return number >= 0 && number <= limit ? std::optional(number) : std::nullopt;
}

} // namespace

std::optional<std::uint64_t> parse_bytes(std::string_view text) {
    const auto bytes = in_units(text,
                                {{"b", 1},
                                 {"kb", 1e3},
                                 {"mb", 1e6},
                                 {"gb", 1e9},
                                 {"tb", 1e12},
                                 {"kib", 0x1p10},
                                 {"mib", 0x1p20},
                                 {"gib", 0x1p30},
                                 {"tib", 0x1p40}},
                                1e18);
    return bytes ? std::optional(static_cast<std::uint64_t>(*bytes)) : std::nullopt;
}

std::optional<double> parse_seconds(std::string_view text) {
    constexpr double longest = 1e9; // Well within what a clock's nanoseconds can count.
    return in_units(text, {{"ms", 1e-3}, {"s", 1}, {"min", 60}, {"h", 3600}, {"d", 86400}},
                    longest);
}

} // namespace kernhost
