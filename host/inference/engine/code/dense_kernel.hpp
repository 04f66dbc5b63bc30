#pragma once

#include "inference/engine/code/kernel_text.hpp"
#include "inference/engine/plan/tiling.hpp"

namespace kernhost::engine {

DenseProblem dense_problem(const Layout& layout, const Step& step, const Target& target);

KernelCode dense_kernel(const Layout& layout, const Step& step, const DenseProblem& problem,
                        const Tiling& tiling);

} // namespace kernhost::engine
