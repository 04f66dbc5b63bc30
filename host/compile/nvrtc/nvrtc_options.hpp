#pragma once

#include "compile/nvrtc/nvrtc_choice.hpp"

namespace kernhost {

/// NVRTC's options for nvcc's, after our defaults. What concerns only the host compiler, the linker
/// or the choice of architecture is dropped. What is not known is passed on, for NVRTC to judge.
std::vector<std::string> nvrtc_options(std::span<const std::string> nvcc_options, int nvrtc_version,
                                       CodeTarget target);

} // namespace kernhost
