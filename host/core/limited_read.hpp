#pragma once

#include "core/files.hpp"

namespace kernhost {

constexpr std::size_t megabyte = std::size_t{1} << 20;

/// As `read_file`, but a larger file, or a pipe that goes on for longer, is an InputError that says
/// it is too large for `what`.
std::string read_at_most(const fs::path& path, std::size_t most_bytes, std::string_view what);

/// The same refusal, for a regular file that someone else will read.
void require_size_within(const fs::path& path, std::size_t most_bytes, std::string_view what);

} // namespace kernhost
