#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Numbers as options give them. Each function returns nothing for text of another kind.

namespace kernhost {

/// "100MB", "1.5GiB".
std::optional<std::uint64_t> parse_bytes(std::string_view text);
/// "30s", "10min", "1h".
std::optional<double> parse_seconds(std::string_view text);

} // namespace kernhost
