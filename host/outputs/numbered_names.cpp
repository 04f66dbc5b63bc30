#include "outputs/numbered_names.hpp"

#include "core/text.hpp"
#include "core/whole_number.hpp"

namespace kernhost {

std::string NumberedNames::name(std::uint64_t number) const {
    return formatted("{}-{:0{}}{}", prefix, number, numbered_name_digits, ending);
}

std::optional<std::uint64_t> NumberedNames::number_of(const std::string& name) const {
    if (!name.starts_with(prefix) || !name.ends_with(ending)) return std::nullopt;
    const auto parts = split_number(std::string_view(name).substr(0, name.size() - ending.size()),
                                    numbered_name_digits);
    return parts && parts->first == prefix ? std::optional(parts->second) : std::nullopt;
}

std::optional<std::pair<std::string, std::uint64_t>> split_number(std::string_view stem,
                                                                  int digits) {
    constexpr std::size_t most_digits = 18;
    const auto dash = stem.rfind('-');
    if (dash == std::string_view::npos) return std::nullopt;
    const auto written = stem.substr(dash + 1);
    const auto number = parse_whole_number(written);
    if (!number || written.size() > most_digits ||
        formatted("{:0{}}", *number, digits) != written) {
        return std::nullopt;
    }
    return std::pair(std::string(stem.substr(0, dash)), *number);
}

std::vector<std::string> names_in(const fs::path& folder) {
    std::vector<std::string> names;
    std::error_code unlistable;
    for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder, unlistable)) {
        names.push_back(entry.path().filename());
    }
    return names;
}

} // namespace kernhost
