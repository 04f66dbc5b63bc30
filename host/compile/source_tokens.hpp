#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace kernhost {

struct Token {
    enum class Kind : std::uint8_t { word, literal, punctuation, directive_end };

    Kind kind = Kind::punctuation;
    /// A part of the scanned text. Punctuation is one character, or "::".
    std::string_view text;
    /// True from the "#" of a preprocessor line to its directive_end.
    bool in_directive = false;
};

/// Splits C++ text, leaving out comments. Text that is not C++ gives odd tokens, never an error.
std::vector<Token> tokens_of(std::string_view text);

} // namespace kernhost
