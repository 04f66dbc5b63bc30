#pragma once

#include "run/flow/run_state.hpp"

namespace kernhost {

/// Takes decoded frames in batches, and queues their stages on idle lanes. Only its thread runs
/// scripts, so it also tries new versions and takes checkpoints, between batches.
class Scheduler {
public:
    explicit Scheduler(RunState& run) : run_(run), versions_(run.versions) {}

    /// Returns when no frame is left. Throws the error of a stage that stops the run.
    void work();
    /// Call it when every batch has finished.
    void take_last_checkpoint();

private:
    void submit_together_or_singly(std::size_t lane, std::vector<Frame> frames);
    void submit(std::size_t lane, std::vector<Frame> frames);
    void run_stages(InFlight& work);

    RunState& run_;
    Versions& versions_;
};

} // namespace kernhost
