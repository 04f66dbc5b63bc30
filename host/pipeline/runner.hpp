#pragma once

#include "pipeline/attention.hpp"
#include "pipeline/checkpointer.hpp"
#include "pipeline/reload/versions.hpp"
#include "pipeline/source_feed.hpp"

namespace kernhost {

class RunTrace;

/// How a run and whoever started it reach each other. All of it is for any thread.
struct RunControl : Immovable {
    std::atomic<bool> stop = false;
    Attention attention;
    HangDetector hangs;
    ReportEvent report = [](const RunEvent& /*event*/) {};
    /// Null where nobody could go on from a checkpoint, and then none is taken.
    KeepCheckpoint keep_checkpoint;
    /// Null but for `bench`. Set it between runs.
    RunTrace* trace = nullptr;
};

/// Takes every frame of `feeds` through the running version to the sinks, which have been started.
/// Decoding, the stages (on the calling thread), finishing and output overlap, with bounded queues
/// between them.
///
/// Once `stop` is set, the frames already read are finished and the sinks closed. After an error
/// the same is done for the frames before it, and then the error is thrown.
void run_pipeline(Versions& versions, std::span<const std::unique_ptr<Feed>> feeds,
                  std::span<const std::unique_ptr<Sink>> sinks, RunControl& control);

} // namespace kernhost
