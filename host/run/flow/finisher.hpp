#pragma once

#include "run/flow/result_writer.hpp"

namespace kernhost {

/// Waits for each submitted batch, collects its frames' results, and frees its lane. It never needs
/// the GIL.
class Finisher {
public:
    Finisher(RunState& run, ResultWriter& writer) : run_(run), writer_(writer) {}

    /// Returns when the scheduler has ended and no batch is left.
    void work();

private:
    std::vector<FrameResult> finish(InFlight work);
    void answer_faults(const InFlight& work);

    RunState& run_;
    ResultWriter& writer_;
    /// A model's fault has stopped the run, so batches that were already submitted get no records.
    bool stopped_by_fault_ = false;
};

} // namespace kernhost
