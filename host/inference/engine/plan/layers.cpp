#include "inference/engine/plan/layers.hpp"

namespace kernhost::engine {
namespace {

/// The pixels of the smallest tile's halo that fit the least shared memory twice, and the taps
/// that a kernel can write out in full.
constexpr std::int64_t largest_halo = 400;
constexpr std::int64_t most_taps = 81;
constexpr std::int64_t most_threads = 1024;

bool is_dense_convolution(const Graph& graph, NodeId id) {
    const auto& node = graph[id];
    if (node.as<graph::Convolution>()->groups != 1 ||
        !graph[node.inputs[1]].is<graph::Constant>() ||
        !graph[node.inputs[2]].is<graph::Constant>()) {
        return false;
    }
    const DenseShape shape(graph, id);
    const auto halo = shape.halo(0, 4) * rounded_up(shape.halo(1, 4), shape.window.stride[1]);
    return halo <= largest_halo && shape.window.taps() <= most_taps;
}

/// A Concat of the channels of maximum pools of one picture, whose radii go up in equal steps.
bool is_pyramid(const Graph& graph, const Node& node) {
    const auto& first = graph[node.inputs[0]];
    if (node.as<graph::Concat>()->axis != 1 || !first.is<graph::Pool>()) return false;
    const auto& picture = graph[first.inputs[0]].shape;
    const auto widening = radius_of_maximum(first, picture);
    for (std::int64_t level = 1; const auto id : node.inputs) {
        if (!widening || graph[id].inputs != first.inputs ||
            radius_of_maximum(graph[id], picture) != *widening * level++) {
            return false;
        }
    }
    return true;
}

} // namespace

std::optional<std::int64_t> radius_of_maximum(const Node& node, const Shape& picture) {
    const auto* pool = node.as<graph::Pool>();
    if (pool == nullptr || pool->reduction != graph::Reduction::max || node.shape != picture ||
        picture[1] % 8 != 0 || picture[2] * picture[3] > most_threads) {
        return std::nullopt;
    }
    const auto radius = pool->window.padding[0];
    const graph::Window square{.size = {2 * radius + 1, 2 * radius + 1},
                               .padding = {radius, radius}};
    return pool->window == square ? std::optional(radius) : std::nullopt;
}

Work work_of(const Graph& graph, NodeId id) {
    const auto& node = graph[id];
    if (node.is<graph::Convolution>()) {
        return is_dense_convolution(graph, id) ? Work::dense : Work::elementwise;
    }
    if (node.is<graph::MatMul>()) {
        const auto& right = graph[node.inputs[1]];
        const bool is_one_matrix = right.count() == right.shape.back() * right.shape.end()[-2];
        return right.is<graph::Constant>() && is_one_matrix ? Work::dense : Work::product;
    }
    if (const auto* reduce = node.as<graph::Reduce>()) {
        const bool is_long = graph[node.inputs[0]].shape[reduce->axis] > longest_unrolled_reduction;
        return is_long ? Work::reduce : Work::elementwise;
    }
    if (node.is<graph::Concat>() && is_pyramid(graph, node)) return Work::pools;
    if (node.is<graph::TopK>()) return Work::top_k;
    return node.is<graph::Suppress>() ? Work::suppress : Work::elementwise;
}

bool is_view(const Graph& graph, NodeId id) {
    const auto& node = graph[id];
    if (node.applies(graph::Function::cast)) {
        return is_float(node.dtype) && is_float(graph[node.inputs[0]].dtype);
    }
    if (node.is<graph::Concat>()) return !is_pyramid(graph, node);
    return node.is<graph::Reshape, graph::Transpose, graph::Slice, graph::Expand, graph::Pad>();
}

DenseShape::DenseShape(const Graph& graph, NodeId id) {
    const auto& node = graph[id];
    const auto& input = graph[node.inputs[0]].shape;
    if (const auto* convolution = node.as<graph::Convolution>()) {
        window = convolution->window;
        is_one_row =
            window == graph::Window{} && input[2] == node.shape[2] && input[3] == node.shape[3];
    } else {
        channel_axis = node.shape.size() - 1;
    }
    inputs = input[channel_axis];
    outputs = node.shape[channel_axis];
    if (is_one_row) {
        width = output_width = node.count() / outputs;
        return;
    }
    images = input[0];
    height = input[2];
    width = input[3];
    output_height = node.shape[2];
    output_width = node.shape[3];
}

} // namespace kernhost::engine
