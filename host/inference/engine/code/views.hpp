#pragma once

#include "inference/engine/code/index.hpp"
#include "inference/engine/plan/layers.hpp"

namespace kernhost::engine {

/// An element of an input that a view's element may be.
struct Source {
    NodeId node = 0;
    Position position;
    Condition applies;
};

/// At most one of them applies. Where none does, the element is a Pad's value.
std::vector<Source> sources_of(const Graph& graph, NodeId view, const Position& position,
                               Indexer& indexer);

/// The position in an input whose axes of size 1 are repeated.
Position broadcast(Position position, const Shape& input);

} // namespace kernhost::engine
