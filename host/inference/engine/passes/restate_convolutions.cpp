#include "inference/engine/passes/passes.hpp"
#include "inference/engine/plan/layers.hpp"

#include <utility>

namespace kernhost::engine {
namespace {

using graph::Builder;
using graph::Convolution;

constexpr std::int64_t most_merged_groups = 8;
constexpr std::int64_t most_narrow_inputs = 12;
constexpr std::int64_t longest_patch = 160;

/// A weighted sum of a few channels, as in a YOLO head's distances, needs no kernel of its own.
NodeId as_weighted_sum(Builder& builder, const Node& node) {
    const auto terms =
        builder.pointwise(graph::Function::multiply, {node.inputs[0], node.inputs[1]});
    return builder.pointwise(graph::Function::add,
                             {builder.reduce(terms, graph::Reduction::sum, 1), node.inputs[2]});
}

/// One group, whose weights are zero between the old ones.
void merge_groups(Builder& builder, Node& node) {
    const auto groups = std::exchange(std::get<Convolution>(node.primitive).groups, 1);
    const auto outputs = node.shape[1] / groups, inputs = builder[node.inputs[1]].shape[1];
    std::vector<NodeId> blocks;
    blocks.reserve(groups);
    for (std::int64_t group = 0; group < groups; ++group) {
        blocks.push_back(builder.pad(builder.slice(node.inputs[1], 0, group * outputs, outputs),
                                     {0, group * inputs, 0, 0},
                                     {0, (groups - 1 - group) * inputs, 0, 0}, 0));
    }
    node.inputs[1] = builder.concat(blocks, 0);
}

/// A 1 x 1 convolution, whose channels are all of a window's taps.
void gather_taps(Builder& builder, Node& node) {
    const auto window = std::exchange(std::get<Convolution>(node.primitive).window, {});
    const auto input = builder[node.inputs[0]].shape;
    Shape before(4), after(4);
    for (std::size_t axis = 0; axis < 2; ++axis) {
        before[2 + axis] = window.padding.at(axis);
        after[2 + axis] = std::max<std::int64_t>(0, halo_of(window, axis, node.shape[2 + axis]) -
                                                        input[2 + axis] - before[2 + axis]);
    }
    const auto padded = builder.pad(node.inputs[0], before, after, 0);
    std::vector<NodeId> taps;
    for (std::int64_t y = 0; y < window.size[0]; ++y) {
        const auto rows =
            builder.slice(padded, 2, y * window.dilation[0], node.shape[2], window.stride[0]);
        for (std::int64_t x = 0; x < window.size[1]; ++x) {
            taps.push_back(
                builder.slice(rows, 3, x * window.dilation[1], node.shape[3], window.stride[1]));
        }
    }
    node.inputs[0] = builder.concat(taps, 1);
    node.inputs[1] = builder.reshape(builder.transpose(node.inputs[1], {0, 2, 3, 1}),
                                     {node.shape[1], window.taps() * input[1], 1, 1});
}

/// The same for windows that tile the picture, as in a vision transformer.
void gather_tiles(Builder& builder, Node& node) {
    const auto [height, width] =
        std::exchange(std::get<Convolution>(node.primitive).window, {}).size;
    const auto images = node.shape[0], down = node.shape[2], across = node.shape[3];
    const auto channels = builder[node.inputs[0]].shape[1], taps = channels * height * width;
    const auto whole =
        builder.slice(builder.slice(node.inputs[0], 2, 0, down * height), 3, 0, across * width);
    const auto tiles = builder.reshape(whole, {images, channels, down, height, across, width});
    node.inputs[0] =
        builder.reshape(builder.transpose(tiles, {0, 1, 3, 5, 2, 4}), {images, taps, down, across});
    node.inputs[1] = builder.reshape(node.inputs[1], {node.shape[1], taps, 1, 1});
}

NodeId restated(Builder& builder, Node node, NodeId /*old_id*/) {
    const auto* convolution = node.as<Convolution>();
    if (convolution == nullptr || !builder[node.inputs[1]].is<graph::Constant>()) {
        return builder.add(std::move(node));
    }
    const auto [window, groups] = *convolution;
    const auto input = builder[node.inputs[0]].shape;
    const bool is_whole = groups == 1;
    if (is_whole && window == graph::Window{} && input[1] <= 16 &&
        node.shape == Shape{input[0], 1, input[2], input[3]}) {
        return as_weighted_sum(builder, node);
    }
    const bool tiles_picture = window == graph::Window{window.size, window.size} &&
                               node.shape[2] * window.size[0] <= input[2] &&
                               node.shape[3] * window.size[1] <= input[3];
    if (!is_whole && groups <= most_merged_groups && input[1] / groups >= 4) {
        merge_groups(builder, node);
    } else if (is_whole && window.taps() > 1 && input[1] <= most_narrow_inputs && input[1] != 8 &&
               window.taps() * input[1] <= longest_patch) {
        gather_taps(builder, node);
    } else if (is_whole && window.taps() > 9 && tiles_picture) {
        gather_tiles(builder, node);
    }
    return builder.add(std::move(node));
}

} // namespace

Graph restate_convolutions(const Graph& graph) { return rewritten(graph, restated); }

} // namespace kernhost::engine
