#pragma once

#include "device/memory_pool.hpp"

#include <functional>

namespace kernhost::testing {

/// Runs `body` in a section for each device. The cuda section is skipped where there is no GPU.
void for_each_device(const std::function<void(const DeviceResources&)>& body);

} // namespace kernhost::testing
