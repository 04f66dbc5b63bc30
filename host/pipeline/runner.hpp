#pragma once

#include "pipeline/pipeline.hpp"
#include "pipeline/source_feed.hpp"

namespace kernhost {

/// Takes every frame of `feeds` through the pipeline to the sinks. Decoding, the stages (on the
/// calling thread), finishing and output overlap, with bounded queues between them.
///
/// Once `stop` is set, the frames already read are finished and the sinks closed. After an error
/// the same is done for the frames before it, and then the error is thrown.
void run_pipeline(Pipeline& pipeline, std::span<SourceFeed> feeds,
                  std::span<const std::unique_ptr<Sink>> sinks, const std::atomic<bool>& stop);

} // namespace kernhost
