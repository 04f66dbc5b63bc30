#pragma once

#include "app/job.hpp"

// What a supervisor and its worker say to each other.

namespace kernhost {

/// The first message to a worker, which has the supervisor's command line too.
struct Assignment {
    Endpoints endpoints;
    /// By path: see JobPlan::piped.
    std::map<std::string, std::string> piped;
    /// By source.
    std::vector<SourceStart> starts;
    /// See ReloadOptions for these three.
    std::vector<Manifest> history;
    std::vector<Blame> blamed;
    bool fell_back = false;
    bool expects_numpy = false;
};

struct Order {
    enum class Kind : std::uint8_t { stop, reload, look, hold_files, release_files };

    Kind kind = Kind::stop;
    /// For a look: see Attention.
    std::optional<std::size_t> source;
};

using ToWorker = std::variant<Assignment, Order>;

/// The sources are open, and records will follow.
struct Started {
    std::vector<SourceSummary> sources;
};

struct PreviewPicture {
    std::size_t source = 0;
    std::string jpeg;
};

/// Sent by a thread that waits for nothing else, so silence means that the process is frozen.
struct Heartbeat {};

struct Ended {
    int status = 0;
    std::string message;
    /// By a SIGTERM of its own, before the sources' end.
    bool interrupted = false;
};

using ToSupervisor =
    std::variant<FrameResult, Checkpoint, Started, RunEvent, PreviewPicture, Heartbeat, Ended>;

std::string encode(const ToWorker& message);
std::string encode(const ToSupervisor& message);
/// These throw Error for bytes that `encode` did not make.
ToWorker decode_for_worker(std::string_view bytes);
ToSupervisor decode_for_supervisor(std::string_view bytes);

} // namespace kernhost
