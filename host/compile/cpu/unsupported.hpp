#pragma once

#include "compile/source_tokens.hpp"

#include <optional>
#include <span>
#include <string>

namespace kernhost::cpu {

/// Throws CompileError, naming the user's line, at the first thing in `code` that needs a GPU.
/// `code` is the tokens of `preprocessed`, without its directives.
void refuse_unsupported(std::string_view preprocessed, std::span<const Token> code);

/// The message for a toolkit header that needs a GPU; nothing for any other header.
std::optional<std::string> refusal_of_header(std::string_view name);

} // namespace kernhost::cpu
