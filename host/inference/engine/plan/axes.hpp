#pragma once

#include "inference/graph/graph.hpp"

// What becomes of an axis in a reshape or a transpose.

namespace kernhost::engine {

/// A run of one shape's axes, and the run of another's that has the same elements.
struct AxisGroup {
    std::size_t first = 0;
    std::size_t end = 0;
    std::size_t other_first = 0;
    std::size_t other_end = 0;
};

/// The shortest such runs. Axes of size 1 between them belong to none.
std::vector<AxisGroup> axis_groups(const Shape& shape, const Shape& other);

/// The axis of `other` that changes when one steps along `axis` of `shape`.
std::optional<std::size_t> reshaped_axis(const Shape& shape, std::size_t axis, const Shape& other);

/// The axis of `other` that is exactly `axis` of `shape`, if there is one.
std::optional<std::size_t> surviving_axis(const Shape& shape, std::size_t axis, const Shape& other);

/// The strides at which `other` names the same memory. Empty if the elements would have to move.
std::optional<Shape> reshaped_strides(const Shape& shape, const Shape& strides, const Shape& other);

/// In elements, with the last axis changing fastest.
Shape row_major_strides(std::span<const std::int64_t> shape);

/// Where an axis of a transpose's input is in its result.
std::size_t transposed_axis(const graph::Transpose& transpose, std::size_t axis);

} // namespace kernhost::engine
