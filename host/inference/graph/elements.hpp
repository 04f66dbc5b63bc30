#pragma once

#include "inference/graph/fold.hpp"

#include <functional>

// What the folding of every primitive shares: walking through tensors and converting elements.

namespace kernhost::graph {

/// Where a tensor's elements are, counted in elements.
struct Layout {
    std::int64_t offset = 0;
    Shape strides;
};

/// The layout of a contiguous tensor. An axis of size 1 has stride 0, so that it broadcasts.
Layout layout_of(const Shape& shape);

/// Evenly spaced elements of a tensor.
struct Run {
    std::int64_t offset = 0;
    std::int64_t stride = 1;
};

constexpr std::int64_t longest_run = 1024;

/// Goes through a shape in order. Each visit gets a length, and that run in each of the layouts.
void walk(const Shape& shape, std::vector<Layout> layouts,
          const std::function<void(std::int64_t, std::span<const Run>)>& visit);

/// Converts `count` elements of a Constant to float, double or int64, as Function::cast does.
template <class Number> void load(const Node& constant, Run run, std::int64_t count, Number* out);

/// Converts `count` floats, doubles or int64s to the dtype.
template <class Number>
void store(const Number* values, std::int64_t count, DType dtype, std::byte* out);

/// Each of these writes the node's elements to `out`, which holds zeros.
void fold_pointwise(const Node& node, Operands inputs, std::byte* out);
void fold_reduce(const Node& node, const Node& input, std::byte* out);
void fold_convolution(const Node& node, Operands inputs, float* out);
void fold_pool(const Node& node, const Node& input, float* out);
void fold_product(const Node& node, Operands inputs, float* out);
void fold_top(const Node& node, const Node& input, std::int64_t* out);
void fold_suppress(const Node& node, Operands inputs, std::int64_t* out);

} // namespace kernhost::graph
