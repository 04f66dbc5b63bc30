#include "compile/source_tokens.hpp"

#include <algorithm>
#include <string>

namespace kernhost {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_word_character(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
           c == '$' || static_cast<unsigned char>(c) >= 0x80;
}

std::size_t length_through(std::string_view text, std::string_view end, std::size_t from) {
    const auto found = text.find(end, from);
    return found == std::string_view::npos ? text.size() : found + end.size();
}

std::size_t continuation_length(std::string_view text) {
    if (text.starts_with("\\\r\n")) return 3;
    return text.starts_with("\\\n") ? 2 : 0;
}

/// The length of the comment, continuation or blank at the start; a line break is none of them.
std::size_t blank_length(std::string_view text) {
    if (text.starts_with("/*")) return length_through(text, "*/", 2);
    if (text.starts_with("//")) {
        std::size_t end = 2;
        while (end < text.size() && text[end] != '\n') {
            end += std::max<std::size_t>(1, continuation_length(text.substr(end)));
        }
        return end;
    }
    if (std::string_view(" \t\r\f\v").find(text.front()) != std::string_view::npos) return 1;
    return continuation_length(text);
}

/// An unclosed literal ends with its line, as an apostrophe in a dead branch must.
std::size_t quoted_length(std::string_view text) {
    std::size_t end = 1;
    while (end < text.size() && text[end] != '\n') {
        if (text[end] == text.front()) return end + 1;
        end += text[end] == '\\' ? 2 : 1;
    }
    return std::min(end, text.size());
}

Token word_or_literal(std::string_view text) {
    const bool is_number = is_digit(text.front());
    std::size_t end = 1;
    while (end < text.size() && (is_word_character(text[end]) ||
                                 (is_number && (text[end] == '\'' || text[end] == '.')))) {
        ++end;
    }
    const auto word = text.substr(0, end);
    const bool is_raw_prefix =
        word == "R" || word == "LR" || word == "uR" || word == "UR" || word == "u8R";
    if (is_raw_prefix && text.substr(end).starts_with('"')) {
        const auto open = std::min(text.find('(', end), text.size());
        const auto closing = ")" + std::string(text.substr(end + 1, open - end - 1)) + '"';
        return {.kind = Token::Kind::literal,
                .text = text.substr(0, length_through(text, closing, open))};
    }
    return {.kind = is_number ? Token::Kind::literal : Token::Kind::word, .text = word};
}

Token first_token(std::string_view text) {
    if (is_word_character(text.front())) return word_or_literal(text);
    if (text.front() == '"' || text.front() == '\'') {
        return {.kind = Token::Kind::literal, .text = text.substr(0, quoted_length(text))};
    }
    return {.kind = Token::Kind::punctuation,
            .text = text.substr(0, text.starts_with("::") ? 2 : 1)};
}

} // namespace

std::vector<Token> tokens_of(std::string_view text) {
    std::vector<Token> tokens;
    bool at_line_start = true;
    bool in_directive = false;
    const auto end_line = [&] {
        if (in_directive) {
            tokens.push_back({.kind = Token::Kind::directive_end,
                              .text = text.substr(0, 0),
                              .in_directive = true});
        }
        in_directive = false;
        at_line_start = true;
    };
    while (!text.empty()) {
        if (text.front() == '\n') {
            end_line();
            text.remove_prefix(1);
        } else if (const auto blank = blank_length(text); blank > 0) {
            text.remove_prefix(blank);
        } else {
            auto token = first_token(text);
            in_directive = in_directive || (at_line_start && token.text == "#");
            at_line_start = false;
            token.in_directive = in_directive;
            tokens.push_back(token);
            text.remove_prefix(token.text.size());
        }
    }
    end_line();
    return tokens;
}

} // namespace kernhost
