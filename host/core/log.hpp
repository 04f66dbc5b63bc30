#pragma once

#include "core/text.hpp"

#include <cstdint>

namespace kernhost::log {

enum class Level : std::uint8_t { debug, info, warning, error };

/// Messages below `level` are dropped. The log is the process's stderr, so this is process-wide.
void set_level(Level level);
bool enabled(Level level);
void write(Level level, std::string_view message);

template <class... Arguments>
void debug(std::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
    if (enabled(Level::debug)) write(Level::debug, formatted(pattern, arguments...));
}

template <class... Arguments>
void info(std::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
    write(Level::info, formatted(pattern, arguments...));
}

template <class... Arguments>
void warning(std::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
    write(Level::warning, formatted(pattern, arguments...));
}

template <class... Arguments>
void error(std::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
    write(Level::error, formatted(pattern, arguments...));
}

} // namespace kernhost::log
