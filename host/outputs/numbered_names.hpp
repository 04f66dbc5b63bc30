#pragma once

#include "core/files.hpp"

#include <cstdint>

namespace kernhost {

/// Names such as "gate-000123.jpg".
struct NumberedNames {
    NumberedNames(std::string name_prefix, std::string name_ending)
        : prefix(std::move(name_prefix)), ending(std::move(name_ending)) {}
    /// "out-000001.mp4" and so on, for "out.mp4".
    explicit NumberedNames(const fs::path& file) : prefix(file.stem()), ending(file.extension()) {}

    [[nodiscard]] std::string name(std::uint64_t number) const;
    /// Empty if the name is not one of these.
    [[nodiscard]] std::optional<std::uint64_t> number_of(const std::string& name) const;
    /// Stands for all of them: "gate-*.jpg".
    [[nodiscard]] std::string pattern() const { return prefix + "-*" + ending; }

    std::string prefix;
    std::string ending;
};

/// Splits "gate-000123" at its last dash. Empty unless a number follows it that has zeros in
/// front up to `digits`, and no others.
std::optional<std::pair<std::string, std::uint64_t>> split_number(std::string_view stem,
                                                                  int digits);

constexpr int numbered_name_digits = 6;

/// In no order. Empty for a folder that is absent or cannot be read.
std::vector<std::string> names_in(const fs::path& folder);

} // namespace kernhost
