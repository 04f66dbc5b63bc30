#pragma once

#include "core/text.hpp"

#include <stdexcept>

namespace kernhost {

/// A failure whose message is written for the user. Ends a command with status 1.
class Error : public std::runtime_error {
public:
    template <class... Arguments>
    explicit Error(std::format_string<const Arguments&...> pattern, const Arguments&... arguments)
        : std::runtime_error(formatted(pattern, arguments...)) {}
};

/// A wrong option, pipeline file, script, model or source. Status 2 before the first frame.
class InputError : public Error {
public:
    using Error::Error;
};

/// Kernel source that does not compile; the message holds the compiler's diagnostics.
class CompileError : public InputError {
public:
    using InputError::InputError;
};

/// The text for an errno value.
std::string system_message(int code);

} // namespace kernhost
