#include "inference/engine/code/views.hpp"

#include "inference/engine/plan/axes.hpp"

namespace kernhost::engine {
namespace {

Position reshaped(const Position& position, const Shape& shape, const Shape& other,
                  Indexer& indexer) {
    Position result(other.size());
    for (const auto& [first, end, other_first, other_end] : axis_groups(shape, other)) {
        const auto number = indexer.offset(std::span(position).subspan(first, end - first),
                                           row_major_strides({&shape[first], end - first}));
        const auto part =
            indexer.unflattened(number, {&other[other_first], other_end - other_first});
        std::ranges::copy(part, &result[other_first]);
    }
    return result;
}

std::vector<Source> pieces(const Graph& graph, const Node& node, Position position,
                           Indexer& indexer) {
    const auto axis = node.as<graph::Concat>()->axis;
    std::vector<Source> sources;
    auto& index = position[axis];
    for (std::size_t piece = 0; piece < node.inputs.size(); ++piece) {
        const auto size = graph[node.inputs[piece]].shape[axis];
        auto applies = piece > 0 ? indexer.at_least(index, 0) : Condition{};
        if (piece + 1 < node.inputs.size() && !applies.never) {
            applies = applies & indexer.below(index, size);
        }
        if (!applies.never) sources.push_back({node.inputs[piece], position, applies});
        index.constant -= size;
    }
    return sources;
}

} // namespace

Position broadcast(Position position, const Shape& input) {
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
        if (input[axis] == 1) position[axis] = 0;
    }
    return position;
}

std::vector<Source> sources_of(const Graph& graph, NodeId view, const Position& position,
                               Indexer& indexer) {
    const auto& node = graph[view];
    if (node.is<graph::Concat>()) return pieces(graph, node, position, indexer);
    const auto& input = graph[node.inputs[0]].shape;
    Source source{node.inputs[0], position};
    if (node.is<graph::Reshape>()) source.position = reshaped(position, node.shape, input, indexer);
    if (node.is<graph::Expand>()) source.position = broadcast(position, input);
    for (std::size_t axis = 0; axis < position.size(); ++axis) {
        if (const auto* transpose = node.as<graph::Transpose>()) {
            source.position[transpose->axes[axis]] = position[axis];
        } else if (const auto* slice = node.as<graph::Slice>()) {
            source.position[axis] = position[axis] * slice->steps[axis] + slice->starts[axis];
        } else if (node.is<graph::Pad>() && input[axis] != node.shape[axis]) {
            source.position[axis].constant -= node.as<graph::Pad>()->before[axis];
            source.applies = source.applies & indexer.within(source.position[axis], input[axis]);
        }
    }
    if (source.applies.never) return {};
    return {source};
}

} // namespace kernhost::engine
