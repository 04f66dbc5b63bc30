#pragma once

#include "core/library_search.hpp"
#include "device/device.hpp"

namespace kernhost {

/// Throws Error saying why the GPU cannot be had.
std::shared_ptr<Device> make_cuda_device(const LibrarySearch& libraries, int ordinal);

namespace cuda {

class Context;

/// Throws Error for the cpu device.
std::shared_ptr<const Context> context_of(const Device& device);

} // namespace cuda
} // namespace kernhost
