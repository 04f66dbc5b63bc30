#pragma once

#include "device/device.hpp"

namespace kernhost {

/// Whether it is a GPU that shares the machine's own memory, as a Jetson's does.
bool is_integrated(const Device& device);

/// By KERNHOST_MEMORY, or else by `is_integrated`. Throws InputError when the variable is wrong.
bool wants_mapped_memory(const Device& device);

} // namespace kernhost
