#pragma once

#include "core/log.hpp"

#include <functional>

namespace kernhost::log {

/// Gets a message without prefix or final newline. Several threads may call it at once.
using Handler = std::function<void(Level level, std::string_view message)>;

/// Sends the whole process's log to `handler` instead of stderr; an empty one restores stderr. The
/// earlier handler has returned from its last call when this returns, so a handler cannot call
/// it: that throws Error. What a handler logs itself, or throws on, goes to stderr.
void set_handler(Handler handler);
bool has_handler();

} // namespace kernhost::log
