#pragma once

#include "outputs/live/run_status.hpp"

namespace kernhost {

/// What the page shows. Times are given as ages, since the viewer's clock may differ from ours.
std::string status_json(const RunStatus& status);

} // namespace kernhost
