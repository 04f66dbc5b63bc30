#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// A child process gets its arguments through a pipe, since any user can read its command line, and
// they may hold passwords. _kernhost_tools/commands.py starts children in the same way.

namespace kernhost {

/// The hidden option that names the pipe. It comes first, and the words after it are only for `ps`.
constexpr std::string_view private_arguments_option = "--arguments-from=";

/// What to write to the pipe: the words after the program's name, each ended by a zero byte.
std::string packed_arguments(std::span<const std::string> words);

/// The program's name and the words from the pipe, if `words` name one. Otherwise `words`.
std::vector<std::string> with_private_arguments(std::vector<std::string> words);

} // namespace kernhost
