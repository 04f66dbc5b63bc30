#pragma once

#include "inference/graph/graph.hpp"

// Which nodes get a kernel of their own kind, and which are computed wherever they are read.

namespace kernhost::engine {

using graph::Graph;
using graph::Node;
using graph::NodeId;

/// Each has a header of its name in kernels/. A node that is not `elementwise` is called a layer.
enum class Work : std::uint8_t { elementwise, dense, product, reduce, top_k, suppress, pools };

/// A longer reduction is shared out among threads, and a shorter one is written out in full.
constexpr std::int64_t longest_unrolled_reduction = 32;

Work work_of(const Graph& graph, NodeId id);

/// How far the node's window reaches to each side, if it is a square maximum pool of a picture of
/// this shape that is small enough for kernels/pools.cuh.
std::optional<std::int64_t> radius_of_maximum(const Node& node, const Shape& picture);

/// Whether each of the node's elements is an element of an input, or padding.
bool is_view(const Graph& graph, NodeId id);

constexpr bool is_float(DType dtype) { return dtype.kind == 'f'; }

constexpr std::int64_t divided_up(std::int64_t number, std::int64_t divisor) {
    return (number + divisor - 1) / divisor;
}

constexpr std::int64_t rounded_up(std::int64_t number, std::int64_t unit) {
    return divided_up(number, unit) * unit;
}

/// The input's rows (axis 0) or columns (axis 1) that so many of the output's need.
constexpr std::int64_t halo_of(const graph::Window& window, std::size_t axis, std::int64_t count) {
    return (count - 1) * window.stride.at(axis) +
           (window.size.at(axis) - 1) * window.dilation.at(axis) + 1;
}

/// A dense layer as a convolution. One that looks at single pixels sees them all as one row.
struct DenseShape {
    DenseShape(const Graph& graph, NodeId id);

    graph::Window window;
    bool is_one_row = true;
    /// Of the layer's input and of its output.
    std::size_t channel_axis = 1;
    std::int64_t images = 1;
    std::int64_t height = 1;
    std::int64_t width = 1;
    std::int64_t output_height = 1;
    std::int64_t output_width = 1;
    std::int64_t inputs = 0;
    std::int64_t outputs = 0;

    [[nodiscard]] std::int64_t halo(std::size_t axis, std::int64_t count) const {
        return halo_of(window, axis, count);
    }
};

} // namespace kernhost::engine
