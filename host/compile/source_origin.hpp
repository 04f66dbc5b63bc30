#pragma once

#include <span>
#include <string>
#include <string_view>

namespace kernhost {

/// Where a piece of kernel source stands in the user's files.
struct SourceOrigin {
    std::string file;
    int first_line = 1;

    /// The #line directive that says so, with its line break.
    [[nodiscard]] std::string line_directive() const;
};

/// Replaces the files and lines in a compiler's log by marks that count from each origin, so that
/// a cached log stays true when its source moves.
std::string detached_log(std::string_view log, std::span<const SourceOrigin> origins);

/// The reverse, for the same sources wherever they now are.
std::string attached_log(std::string_view log, std::span<const SourceOrigin> origins);

} // namespace kernhost
