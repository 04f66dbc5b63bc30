#pragma once

#include "app/job.hpp"

namespace kernhost {

/// `kernhost run`: forks a worker that runs the plan, and writes its records. This process never
/// touches CUDA or Python, so it and the records outlive whatever kills the worker.
/// Returns the exit status.
int supervise(const JobPlan& plan);

} // namespace kernhost
