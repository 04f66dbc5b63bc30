#pragma once

#include <algorithm>
#include <array>

namespace kernhost {

/// Whether the compute capability, as in sm_87, is one that only Jetson boards have.
constexpr bool is_jetson(int architecture) {
    // Thor was sm_101 before CUDA 13.
    constexpr std::array architectures{53, 62, 72, 87, 101, 110};
    return std::ranges::count(architectures, architecture) > 0;
}

} // namespace kernhost
