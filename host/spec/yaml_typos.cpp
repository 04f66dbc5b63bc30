#include "spec/yaml_typos.hpp"

#include "core/text.hpp"

namespace kernhost {
namespace {

bool has(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

std::string_view typo_in(std::string_view line) {
    line = line.substr(0, line.find('#'));
    if (trimmed(line).empty()) return {};
    if (line.starts_with("```")) return "is a Markdown fence; remove it";
    if (has(line.substr(0, line.find_first_not_of(" \t")), "\t")) {
        return "starts with a tab; indent with spaces, not tabs";
    }
    if (has(line, "\u00a0")) return "has a no-break space; type a plain one";
    if (has(line, "\u3000")) return "has a full-width space; type a plain one";
    if (has(line, "\u200b")) return "has a zero-width space; type the line again";
    if (has(line, "\uff1a") && !has(line, ":")) return "has a full-width colon; type ': '";
    if (has(line, "\u201c") || has(line, "\u2018")) return "has curly quotes; type straight ones";
    if (has(line, "\\") && has(line, "\"")) {
        return "has a backslash, which is an escape between double quotes; use single ones, or /";
    }
    return {};
}

} // namespace

std::string hidden_typo(std::string_view text) {
    if (has(text, {"\0", 1})) return {}; // UTF-16, or no text at all.
    int number = 0;
    for (const auto& line : split(text, '\n')) {
        ++number;
        if (const auto typo = typo_in(line); !typo.empty()) {
            return formatted(" (line {} {})", number, typo);
        }
    }
    return {};
}

} // namespace kernhost
