#pragma once

#include "execution/pipeline.hpp"

namespace kernhost {

/// A batch whose work is queued, on its way to be finished.
struct InFlight {
    /// It is declared before the batch so that it outlives it: the batch is on one of its lanes.
    std::shared_ptr<Pipeline> pipeline;
    std::size_t lane = 0;
    std::unique_ptr<Batch> batch;
};

} // namespace kernhost
