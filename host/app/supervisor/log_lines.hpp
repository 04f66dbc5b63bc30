#pragma once

#include "core/log.hpp"

#include <chrono>

// The log on its way through the collector's pipe, and the forms that it leaves in.

namespace kernhost {

struct LogEntry {
    /// `output` is whatever else wrote to stderr: a script's print, a library, a traceback.
    enum class Origin : std::uint8_t { supervisor, worker, output };

    log::Level level = log::Level::info;
    Origin origin = Origin::output;
    std::string message;

    bool operator==(const LogEntry&) const = default;
};

/// One marked line, which LogSplitter finds even in the middle of another writer's.
std::string framed(const LogEntry& entry);

class LogSplitter {
public:
    /// The entries that these bytes complete.
    std::vector<LogEntry> feed(std::string_view bytes);
    /// Ends a line that has no newline yet.
    std::vector<LogEntry> flush();

private:
    std::string output_;
    std::string frame_;
    bool in_frame_ = false;
};

// Each of these ends in a newline.
std::string json_line(const LogEntry& entry, std::chrono::system_clock::time_point time);
/// As on a terminal.
std::string plain_lines(const LogEntry& entry);
std::string timed_lines(const LogEntry& entry, std::chrono::system_clock::time_point time);
/// Starts every line with the priority that the journal reads and removes.
std::string with_priority(log::Level level, std::string_view lines);

} // namespace kernhost
