#pragma once

#include "inference/engine/plan/tiling.hpp"

namespace kernhost::engine {

/// Roughly how long the layer takes on a batch of `frames`. It serves only to rank tilings.
double estimated_cycles(const DenseProblem& problem, const Tiling& tiling, const Target& target,
                        int frames);

} // namespace kernhost::engine
