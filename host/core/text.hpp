#pragma once

#include <cstdint>
#include <format>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kernhost {

std::string formatted_from(std::string_view pattern, std::format_args arguments);

/// std::format, compiled once instead of in every file.
template <class... Arguments>
std::string formatted(std::format_string<const Arguments&...> pattern,
                      const Arguments&... arguments) {
    return formatted_from(pattern.get(), std::make_format_args(arguments...));
}

std::string joined(std::span<const std::string> parts, std::string_view separator = ", ");
std::vector<std::string> split(std::string_view text, char separator);
std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);
/// "1 frame", "2 frames".
std::string counted(std::uint64_t count, std::string_view noun);

/// Orders runs of digits by value, so that "frame9" comes before "frame10".
bool natural_less(std::string_view left, std::string_view right);

/// The end of a message about an unknown name: "; did you mean 'x'?", or else the known names.
std::string suggestion(std::string_view unknown, std::span<const std::string> known);

} // namespace kernhost
