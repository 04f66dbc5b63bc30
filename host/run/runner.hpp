#pragma once

#include "run/feed.hpp"
#include "run/reload/versions.hpp"
#include "run/run_control.hpp"

namespace kernhost {

/// Takes every frame of `feeds` through the running version to the sinks, which have been started.
/// The stages run on the calling thread.
///
/// Once `control.stop` is set, the frames already read are finished and the sinks closed. After an
/// error the same is done for the frames before it, and then the error is thrown.
void run_pipeline(Versions& versions, Feeds feeds, SinkList sinks, RunControl& control);

} // namespace kernhost
