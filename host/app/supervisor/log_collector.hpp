#pragma once

#include "core/immovable.hpp"

#include <memory>
#include <string>

namespace kernhost {

struct LogOptions {
    /// "text" or "json".
    std::string format = "text";
    /// As given to --log-file; empty for stderr.
    std::string file;
};

/// Puts a pipe in the place of stderr, so that all that this process and its workers write there
/// can be made JSON, filed, or given the journal's priorities. Plain text on stderr needs none of
/// that, and is left alone. Make it before any other thread.
class LogCollector : Immovable {
public:
    /// Throws InputError.
    explicit LogCollector(const LogOptions& options);
    ~LogCollector();

    /// Gives stderr back. False if the log file lacks part of the log, which it has then said.
    bool finish();

private:
    class Pipe;
    std::unique_ptr<Pipe> pipe_;
};

/// In a worker: marks this process's messages for its supervisor's collector, if there is one.
void log_to_collector();

} // namespace kernhost
