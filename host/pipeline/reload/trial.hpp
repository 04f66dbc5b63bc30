#pragma once

#include "core/hang_detector.hpp"
#include "pipeline/pipeline.hpp"

namespace kernhost {

/// Runs `candidate` on copies of the frames and of the running version's state, on an idle lane,
/// and waits for it. Returns why it failed, if it did. Throws only when the device has faulted.
std::optional<std::string> run_trial(Pipeline& candidate, const Pipeline& running, std::size_t lane,
                                     std::span<const Frame> frames, HangDetector& hangs);

} // namespace kernhost
