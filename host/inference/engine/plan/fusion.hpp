#pragma once

#include "inference/engine/plan/layers.hpp"

#include <map>

namespace kernhost::engine {

/// Which tensors are kept in memory. Every other one is computed inside the kernels that read it.
struct Fusion {
    explicit Fusion(const Graph& graph);

    std::vector<std::vector<NodeId>> users;
    std::vector<bool> stored;
    /// The layers, each under the last of the pointwise nodes that its kernel goes on to compute.
    std::map<NodeId, NodeId> layers_by_result;
    /// Roughly the instructions that computing one of a node's elements takes.
    std::vector<std::int64_t> costs;
};

} // namespace kernhost::engine
