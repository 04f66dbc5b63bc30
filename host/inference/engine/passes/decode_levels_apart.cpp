#include "inference/engine/passes/passes.hpp"
#include "inference/engine/plan/axes.hpp"
#include "inference/engine/plan/layers.hpp"

#include <algorithm>
#include <map>

namespace kernhost::engine {
namespace {

using graph::Builder;

constexpr std::size_t most_levels = 6;

/// A tensor as pieces along one axis.
struct Levels {
    std::size_t axis = 0;
    std::vector<NodeId> pieces;
};

/// Adds a node, but moves it ahead of a Reshape or a Concat that stands between it and a
/// convolution, whose kernel can then take it in.
NodeId add_nearest_to_source(Builder& builder, Node node) {
    if (node.inputs.size() != 1) return builder.add(std::move(node));
    const auto& input = builder[node.inputs[0]];
    if (!input.is<graph::Reshape>()) return builder.add(std::move(node));
    const auto& source = builder[input.inputs[0]];
    if (node.is<graph::Pointwise>() && source.is<graph::Convolution>() &&
        !node.applies(graph::Function::cast)) {
        return builder.reshape(builder.add(node.primitive, input.inputs, source.shape, node.dtype),
                               node.shape);
    }
    if (const auto* slice = node.as<graph::Slice>(); slice && source.is<graph::Concat>()) {
        const auto joined = source.as<graph::Concat>()->axis;
        const auto axis = surviving_axis(source.shape, joined, input.shape);
        const bool is_plain = std::ranges::count(slice->steps, 1) == std::ssize(slice->steps);
        for (std::int64_t start = 0; const auto piece : source.inputs) {
            const auto size = builder[piece].shape[joined];
            if (axis && is_plain && slice->starts[*axis] == start && node.shape[*axis] == size &&
                node.count() == builder[piece].count()) {
                return builder.reshape(piece, node.shape);
            }
            start += size;
        }
    }
    return builder.add(std::move(node));
}

class LevelSplitter {
public:
    explicit LevelSplitter(const Graph& graph) : graph_(graph), in_head_(graph.nodes.size(), true) {
        for (auto id = graph.nodes.size(); id-- > 0;) {
            if (in_head_[id] && !graph[id].is<graph::Convolution, graph::MatMul>()) continue;
            for (const auto input : graph[id].inputs) in_head_[input] = false;
        }
    }

    NodeId operator()(Builder& builder, Node node, NodeId old_id) {
        if (!in_head_[old_id]) return builder.add(std::move(node));
        auto levels = on_each_level(builder, node);
        const auto* concat = node.as<graph::Concat>();
        const auto is_flattened = [&](NodeId id) { return graph_[id].is<graph::Reshape>(); };
        if (!levels && concat != nullptr && node.inputs.size() <= most_levels &&
            std::ranges::all_of(graph_[old_id].inputs, is_flattened)) {
            levels = Levels{concat->axis, node.inputs};
        }
        if (!levels) return builder.add(std::move(node));
        const auto whole = builder.concat(levels->pieces, levels->axis);
        levels_[whole] = std::move(*levels);
        return whole;
    }

private:
    /// Where the input's axis of levels is in the node, unless the node mixes along it.
    static std::optional<std::size_t> axis_in(const Node& node, const Shape& input,
                                              std::size_t axis) {
        if (node.is<graph::Reshape>()) return surviving_axis(input, axis, node.shape);
        if (const auto* transpose = node.as<graph::Transpose>()) {
            return transposed_axis(*transpose, axis);
        }
        const auto* slice = node.as<graph::Slice>();
        const bool keeps = node.is<graph::Pointwise, graph::Concat, graph::Reduce>() ||
                           (slice != nullptr && slice->steps[axis] == 1);
        return keeps && node.shape[axis] == input[axis] ? std::optional(axis) : std::nullopt;
    }

    std::optional<Levels> on_each_level(Builder& builder, const Node& node) const {
        const auto has_levels = [&](NodeId id) { return levels_.contains(id); };
        const auto leader = std::ranges::find_if(node.inputs, has_levels);
        if (leader == node.inputs.end()) return std::nullopt;
        const auto& levels = levels_.at(*leader);
        const auto axis = axis_in(node, builder[*leader].shape, levels.axis);
        const auto length = [&](NodeId id) { return builder[id].shape[levels.axis]; };
        const auto fits = [&](NodeId id) {
            if (!has_levels(id)) return builder[id].is<graph::Constant>();
            const auto& own = levels_.at(id);
            return own.axis == levels.axis &&
                   std::ranges::equal(own.pieces, levels.pieces, {}, length, length);
        };
        if (!axis || !std::ranges::all_of(node.inputs, fits)) return std::nullopt;

        Levels result{*axis};
        for (std::int64_t start = 0; const auto level : levels.pieces) {
            auto piece = node;
            piece.tensor.clear();
            piece.shape[*axis] = length(level);
            for (auto& input : piece.inputs) {
                if (has_levels(input)) {
                    input = levels_.at(input).pieces[result.pieces.size()];
                } else if (length(input) > 1) {
                    input = builder.slice(input, levels.axis, start, length(level));
                }
            }
            result.pieces.push_back(add_nearest_to_source(builder, std::move(piece)));
            start += length(level);
        }
        return result;
    }

    const Graph& graph_;
    /// Whether no convolution or product reads the node, at any remove.
    std::vector<bool> in_head_;
    std::map<NodeId, Levels> levels_;
};

} // namespace

Graph decode_levels_apart(const Graph& graph) { return rewritten(graph, LevelSplitter(graph)); }

} // namespace kernhost::engine
