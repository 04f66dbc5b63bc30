#include "compile/source_origin.hpp"

#include "core/text.hpp"

#include <charconv>
#include <optional>

namespace kernhost {
namespace {

// Encloses the index of an origin. No compiler writes it.
constexpr char mark = '\x1f';

/// Takes `prefix` and a number off the front of the text, if both are there.
std::optional<long> take_number(std::string_view& text, char prefix) {
    if (!text.starts_with(prefix)) return std::nullopt;
    long number = 0;
    const auto [end, error] = std::from_chars(text.data() + 1, text.data() + text.size(), number);
    if (error != std::errc{}) return std::nullopt;
    text.remove_prefix(static_cast<std::size_t>(end - text.data()));
    return number;
}

const SourceOrigin* longest_file_at(std::string_view text, std::span<const SourceOrigin> origins) {
    const SourceOrigin* found = nullptr;
    for (const auto& origin : origins) {
        const auto shortest = found != nullptr ? found->file.size() : 0;
        if (origin.file.size() > shortest && text.starts_with(origin.file)) found = &origin;
    }
    return found;
}

} // namespace

std::string SourceOrigin::line_directive() const {
    std::string quoted;
    for (const char c : file) {
        if (c == '"' || c == '\\') quoted += '\\';
        quoted += c == '\n' ? ' ' : c;
    }
    return formatted("#line {} \"{}\"\n", first_line, quoted);
}

std::string detached_log(std::string_view log, std::span<const SourceOrigin> origins) {
    std::string result;
    while (!log.empty()) {
        const bool starts_word = result.empty() || result.back() == '\n' || result.back() == ' ';
        const auto* origin = starts_word ? longest_file_at(log, origins) : nullptr;
        if (origin == nullptr) {
            if (log.front() != mark) result += log.front();
            log.remove_prefix(1);
            continue;
        }
        log.remove_prefix(origin->file.size());
        result += formatted("{0}{1}{0}", mark, origin - origins.data());
        if (const auto line = take_number(log, ':')) {
            result += formatted(":{}", *line - origin->first_line);
        }
    }
    return result;
}

std::string attached_log(std::string_view log, std::span<const SourceOrigin> origins) {
    std::string result;
    while (!log.empty()) {
        if (const auto index = take_number(log, mark);
            index && static_cast<std::size_t>(*index) < origins.size()) {
            const auto& origin = origins[static_cast<std::size_t>(*index)];
            if (log.starts_with(mark)) log.remove_prefix(1);
            result += origin.file;
            if (const auto line = take_number(log, ':')) {
                result += formatted(":{}", *line + origin.first_line);
            }
        } else if (!log.empty()) {
            result += log.front();
            log.remove_prefix(1);
        }
    }
    return result;
}

} // namespace kernhost
