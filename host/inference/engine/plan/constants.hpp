#pragma once

#include "inference/engine/plan/layout.hpp"

namespace kernhost::engine {

/// The contents of a region of constants, weights or biases, in the order that kernels read it.
std::vector<std::byte> contents_of(const Layout& layout, const Region& region);

} // namespace kernhost::engine
