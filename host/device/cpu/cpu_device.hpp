#pragma once

#include "device/device.hpp"

namespace kernhost {

/// Runs kernels on all cores. Work has finished when `submit` returns.
std::shared_ptr<Device> make_cpu_device();

} // namespace kernhost
