#include "core/log.hpp"

#include "core/error.hpp"
#include "core/log_handler.hpp"
#include "core/written_secrets.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <shared_mutex>

namespace kernhost::log {
namespace {

spdlog::logger& logger() {
    // Never destroyed: threads may still log while the process exits.
    static auto* const instance = [] {
        auto* made =
            new spdlog::logger("kernhost", std::make_shared<spdlog::sinks::stderr_sink_mt>());
        // On a terminal, wipe the progress bar before writing over its line.
        made->set_pattern(isatty(STDERR_FILENO) != 0 ? "\r\x1b[Kkernhost: %v" : "kernhost: %v");
        return made;
    }();
    return *instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
    switch (level) {
    case Level::debug: return spdlog::level::debug;
    case Level::info: return spdlog::level::info;
    case Level::warning: return spdlog::level::warn;
    case Level::error: break;
    }
    return spdlog::level::err;
}

struct Diversion {
    std::shared_mutex mutex;
    Handler handler;
};

Diversion& diversion() {
    static auto* const instance = new Diversion; // Never destroyed, like the logger.
    return *instance;
}

thread_local bool inside_handler = false;

bool handled(Level level, std::string_view message) {
    if (inside_handler) return false;
    const std::shared_lock lock(diversion().mutex);
    if (!diversion().handler) return false;
    bool taken = true;
    inside_handler = true;
    try {
        diversion().handler(level, message);
    } catch (const std::exception&) {
        taken = false;
    }
    inside_handler = false;
    return taken;
}

} // namespace

void set_handler(Handler handler) {
    if (inside_handler) throw Error("the log's handler cannot be changed from inside itself");
    const std::scoped_lock lock(diversion().mutex);
    std::swap(diversion().handler, handler);
}

bool has_handler() {
    if (inside_handler) return true;
    const std::shared_lock lock(diversion().mutex);
    return static_cast<bool>(diversion().handler);
}

void set_level(Level level) { logger().set_level(to_spdlog(level)); }

bool enabled(Level level) { return logger().should_log(to_spdlog(level)); }

void write(Level level, std::string_view message) {
    if (!enabled(level)) return;
    // Any message may quote what the user typed, wherever they typed it.
    const auto shown = mask_uris(message);
    if (handled(level, shown)) return;
    std::string line;
    if (level == Level::warning) line = "warning: ";
    if (level == Level::error) line = "error: ";
    line += shown;
    logger().log(to_spdlog(level), spdlog::string_view_t(line));
}

} // namespace kernhost::log
