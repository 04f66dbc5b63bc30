#pragma once

#include "app/job.hpp"

namespace kernhost {

/// Runs the pipeline three times, for about `seconds` each: flat out, stage by stage, and at its
/// sources' own rate. Writes a JSON line with the spans of each run to `descriptor`, which the
/// package _kernhost_tools.bench makes into a report. With `layers`, the first line also has the
/// time of each layer of the models.
int trace_pipeline(JobOptions options, double seconds, bool layers, int descriptor);

} // namespace kernhost
