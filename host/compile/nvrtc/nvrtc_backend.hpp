#pragma once

#include "compile/backend.hpp"
#include "compile/nvrtc/carried_nvrtc.hpp"
#include "core/library_search.hpp"
#include "device/device.hpp"

namespace kernhost {

/// Compiles kernels for a GPU, which need not be present, with whichever NVRTC suits it.
std::unique_ptr<CompilerBackend> make_nvrtc_backend(const DeviceInfo& device,
                                                    LibrarySearch libraries,
                                                    std::optional<CarriedNvrtc> carried);

} // namespace kernhost
