#pragma once

#include <string>
#include <string_view>

namespace kernhost {

/// A quoted JSON string. Bytes that are not UTF-8, as a file name may hold, become U+FFFD.
std::string json_string(std::string_view text);

/// Two JSON objects as one; the second wins where both have a key.
std::string merged_json_objects(std::string_view first, std::string_view second);

} // namespace kernhost
