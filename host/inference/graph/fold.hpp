#pragma once

#include "inference/graph/graph.hpp"

// Works out, on the host, a node whose inputs are all Constants.

namespace kernhost::graph {

using Operands = std::span<const Node* const>;

/// The bytes that folding makes, and the steps of arithmetic beyond one for each of them.
std::uint64_t folding_cost(const Node& node, Operands inputs);

Constant folded(const Node& node, Operands inputs);

/// A Constant's elements, cast to that type.
std::vector<std::int64_t> integers_of(const Node& constant);
std::vector<float> floats_of(const Node& constant);

} // namespace kernhost::graph
