#pragma once

#include "pipeline/sink.hpp"

// The pipe from a worker to its supervisor.

namespace kernhost {

/// The worker's end: a Sink like any other.
std::unique_ptr<Sink> make_channel_sink(int pipe);

struct WorkerEnd {
    int status = 0;
    std::string message;
};

void send_end(int pipe, const WorkerEnd& end);

/// The supervisor's end: passes what arrives to `sinks` until the worker ends. Empty if it died
/// without saying so; a message that it left unfinished is dropped.
std::optional<WorkerEnd> relay_channel(int pipe, std::span<Sink* const> sinks);

} // namespace kernhost
