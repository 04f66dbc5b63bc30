#pragma once

#include "inference/engine/run/trial_run.hpp"
#include "inference/engine/trust/expectations.hpp"

namespace kernhost::engine {

struct Mismatch {
    /// The first tensor that is wrong.
    NodeId node = 0;
    /// For the user, with the operator and the node.
    std::string message;
};

/// Runs the plan step by step, and holds the last frame's tensors to what is expected of them.
std::optional<Mismatch> first_mismatch(const Plan& plan, const LoadedPlan& loaded, TrialRun& trial,
                                       const Expectations& expectations);

} // namespace kernhost::engine
