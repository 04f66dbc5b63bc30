#pragma once

#include "inference/graph/builder.hpp"

#include <functional>

// Rewrites that leave a graph's results as they are, and make it suit the kernels.

namespace kernhost::engine {

/// Runs all of the passes. Each output of the result is a node of its own, which nothing reads.
graph::Graph optimised(graph::Graph graph);

/// Moves a scale or a shift for each channel into the weights and biases of the convolution before.
graph::Graph fold_into_convolutions(const graph::Graph& graph);

/// Restates the convolutions that would waste tensor cores, or not get them: those with very few
/// inputs or outputs, and those with a few groups.
graph::Graph restate_convolutions(const graph::Graph& graph);

/// Gives the pools of a spatial pyramid, which follow one another, a single kernel.
graph::Graph join_pools(const graph::Graph& graph);

/// A detector joins its levels and then decodes them. This decodes each level and then joins them,
/// so that no level waits for another, and a convolution can write its scores into the output.
graph::Graph decode_levels_apart(const graph::Graph& graph);

/// Adds what replaces a node of the old graph. `node` is a copy of it, with its inputs' new ids.
using Rewrite =
    std::function<graph::NodeId(graph::Builder&, graph::Node node, graph::NodeId old_id)>;

graph::Graph rewritten(const graph::Graph& graph, const Rewrite& rewrite);

} // namespace kernhost::engine
