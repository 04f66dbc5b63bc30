#include "core/text.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>

namespace kernhost {
namespace {

/// Counts insertions, deletions, changes and swaps of neighbours.
std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector cost(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
    for (std::size_t i = 0; i <= from.size(); ++i) {
        for (std::size_t j = 0; j <= to.size(); ++j) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            const std::size_t changed = from[i - 1] == to[j - 1] ? 0 : 1;
            cost[i][j] =
                std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + changed});
            if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
                cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
            }
        }
    }
    return cost.back().back();
}

} // namespace

std::string formatted_from(std::string_view pattern, std::format_args arguments) {
    return std::vformat(pattern, arguments);
}

std::string joined(std::span<const std::string> parts, std::string_view separator) {
    std::string result;
    for (const auto& part : parts) {
        if (&part != parts.data()) result += separator;
        result += part;
    }
    return result;
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    while (!text.empty()) {
        const auto end = std::min(text.find(separator), text.size());
        parts.emplace_back(text.substr(0, end));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return parts;
}

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blank = " \t\r\n";
    const auto first = text.find_first_not_of(blank);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(blank) - first + 1);
}

std::string lower_case(std::string_view text) {
    std::string result(text);
    std::ranges::transform(result, result.begin(),
                           [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
    return result;
}

std::string counted(std::uint64_t count, std::string_view noun) {
    return formatted("{} {}{}", count, noun, std::string_view(count == 1 ? "" : "s"));
}

bool natural_less(std::string_view left, std::string_view right) {
    return strverscmp(std::string(left).c_str(), std::string(right).c_str()) < 0;
}

std::string suggestion(std::string_view unknown, std::span<const std::string> known) {
    if (known.empty()) return {};
    const auto wanted = lower_case(unknown.substr(0, 100));
    const auto distance = [&](const std::string& name) {
        const auto candidate = lower_case(name);
        const bool shortened = std::min(wanted.size(), candidate.size()) >= 3 &&
                               (wanted.starts_with(candidate) || candidate.starts_with(wanted));
        const auto edits = edit_distance(wanted, candidate);
        return shortened ? std::min<std::size_t>(edits, 1) : edits;
    };
    const auto& nearest = *std::ranges::min_element(known, {}, distance);
    if (distance(nearest) <= std::max<std::size_t>(1, wanted.size() / 3)) {
        return formatted("; did you mean '{}'?", nearest);
    }
    return formatted("; choose from: {}", joined(known));
}

} // namespace kernhost
