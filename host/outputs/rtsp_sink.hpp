#pragma once

#include "outputs/target.hpp"
#include "results/sink.hpp"

namespace kernhost {

/// Publishes the final pictures to an RTSP server as H.264 over TCP, on a path for each source.
/// While the server is away a live source's frames are lost, and a file's wait.
std::unique_ptr<Sink> make_rtsp_sink(const Target& target);

} // namespace kernhost
