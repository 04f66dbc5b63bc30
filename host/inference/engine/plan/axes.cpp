#include "inference/engine/plan/axes.hpp"

#include <algorithm>

namespace kernhost::engine {

std::vector<AxisGroup> axis_groups(const Shape& shape, const Shape& other) {
    std::vector<AxisGroup> groups;
    for (std::size_t axis = 0, other_axis = 0; axis < shape.size();) {
        if (shape[axis] == 1) {
            ++axis;
            continue;
        }
        while (other[other_axis] == 1) ++other_axis;
        auto& group = groups.emplace_back(axis, axis, other_axis, other_axis);
        auto count = shape[axis++], other_count = other[other_axis++];
        while (count != other_count) {
            if (count < other_count) {
                count *= shape[axis++];
            } else {
                other_count *= other[other_axis++];
            }
        }
        group.end = axis;
        group.other_end = other_axis;
    }
    return groups;
}

std::optional<std::size_t> reshaped_axis(const Shape& shape, std::size_t axis, const Shape& other) {
    if (shape[axis] == 1) return std::nullopt;
    const auto stride = row_major_strides(shape)[axis];
    const auto strides = row_major_strides(other);
    return std::ranges::find_if(strides, [&](auto each) { return each <= stride; }) -
           strides.begin();
}

std::optional<std::size_t> surviving_axis(const Shape& shape, std::size_t axis,
                                          const Shape& other) {
    for (const auto& group : axis_groups(shape, other)) {
        if (group.first == axis && group.end == axis + 1 &&
            group.other_end == group.other_first + 1) {
            return group.other_first;
        }
    }
    return std::nullopt;
}

std::optional<Shape> reshaped_strides(const Shape& shape, const Shape& strides,
                                      const Shape& other) {
    Shape result(other.size());
    for (const auto& group : axis_groups(shape, other)) {
        auto stride = strides[group.end - 1];
        for (auto axis = group.end; axis-- > group.first; stride *= shape[axis]) {
            if (shape[axis] > 1 && strides[axis] != stride) return std::nullopt;
        }
        stride = strides[group.end - 1];
        for (auto axis = group.other_end; axis-- > group.other_first; stride *= other[axis]) {
            result[axis] = stride;
        }
    }
    return result;
}

Shape row_major_strides(std::span<const std::int64_t> shape) {
    return contiguous_strides({shape.begin(), shape.end()}, dtypes::uint8);
}

std::size_t transposed_axis(const graph::Transpose& transpose, std::size_t axis) {
    return std::ranges::find(transpose.axes, axis) - transpose.axes.begin();
}

} // namespace kernhost::engine
