#pragma once

#include "inference/engine/plan/layers.hpp"
#include "inference/onnxruntime/reference.hpp"

namespace kernhost::engine {

/// Inputs to try a plan on, the same on every machine. A picture has smooth areas, sharp edges and
/// grain, as a photograph does, and goes from 0 to 1 or to 255, as the first layer seems to expect.
/// Each `variant` gives another picture.
std::vector<HostTensor> probe_inputs(const ModelInfo& model, std::span<const Shape> shapes,
                                     const Graph& graph, std::uint32_t variant = 0);

/// An element of any type, which need not be aligned.
double element_at(const std::byte* bytes, DType dtype);

} // namespace kernhost::engine
