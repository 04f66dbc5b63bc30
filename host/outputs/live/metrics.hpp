#pragma once

#include "outputs/live/run_status.hpp"

namespace kernhost {

/// In Prometheus's text format, version 0.0.4.
std::string prometheus_metrics(const RunStatus& status);

} // namespace kernhost
