// The Builder's helpers, which check their operands and work out each node's shape.

#include "inference/graph/builder.hpp"

#include <algorithm>

namespace kernhost::graph {
namespace {

template <class Element> std::vector<std::byte> bytes_of(std::span<const Element> values) {
    const auto bytes = std::as_bytes(values);
    return {bytes.begin(), bytes.end()};
}

void require_axis(const Node& node, std::size_t axis) {
    if (axis >= node.shape.size()) {
        throw InputError("a tensor of {} has no axis {}", shape_text(node.shape), axis);
    }
}

void require_dtype(const Node& node, DType dtype) {
    if (node.dtype != dtype) {
        throw InputError("it is given {} where it needs {}", node.dtype.name(), dtype.name());
    }
}

/// The one dtype that the function takes, if it does not take all.
std::optional<DType> only_dtype(Function function) {
    using enum Function;
    if (function == logical_not || function == logical_and || function == logical_or) {
        return dtypes::boolean;
    }
    if (function == power || (function >= floor && function <= silu)) return dtypes::float32;
    return std::nullopt;
}

} // namespace

Shape broadcast(Shape left, Shape right) {
    if (left.size() < right.size()) left.swap(right);
    auto both = left;
    const auto sizes = std::span(both).last(right.size());
    for (std::size_t axis = 0; axis < right.size(); ++axis) {
        if (sizes[axis] == 1) sizes[axis] = right[axis];
        if (right[axis] != 1 && right[axis] != sizes[axis]) {
            throw InputError("the shapes {} and {} do not broadcast", shape_text(left),
                             shape_text(right));
        }
    }
    return both;
}

NodeId Builder::constant(Shape shape, DType dtype, std::vector<std::byte> bytes) {
    return add(Constant{std::make_shared<std::vector<std::byte>>(std::move(bytes))}, {},
               std::move(shape), dtype);
}

NodeId Builder::constant(Shape shape, std::span<const float> values) {
    return constant(std::move(shape), dtypes::float32, bytes_of(values));
}

NodeId Builder::integers(Shape shape, std::span<const std::int64_t> values) {
    return constant(std::move(shape), int64, bytes_of(values));
}

NodeId Builder::scalar(double value, DType dtype) {
    return cast(constant({}, {'f', 8}, bytes_of<double>({&value, 1})), dtype);
}

NodeId Builder::iota(const Shape& shape, std::size_t axis) {
    Shape own(shape.size(), 1);
    own[axis] = shape[axis];
    return add(Iota{axis}, {}, std::move(own), int64);
}

Shape Builder::align(std::vector<NodeId>& ids) {
    Shape shape;
    for (const auto id : ids) shape = broadcast(shape, nodes_[id].shape);
    for (auto& id : ids) id = with_rank(id, shape.size());
    return shape;
}

NodeId Builder::pointwise(Function function, std::vector<NodeId> inputs) {
    using enum Function;
    const auto given = nodes_[inputs.back()].dtype;
    const auto dtype = only_dtype(function).value_or(given);
    if (dtype.kind == 'f' && given.kind != 'f')
        throw Unsupported("it is implemented for floats, and is given {}", given.name());
    for (std::size_t input = 0; input < inputs.size(); ++input) {
        const bool is_condition = function == select && input == 0;
        require_dtype(nodes_[inputs[input]], is_condition ? dtypes::boolean : dtype);
    }
    auto shape = align(inputs);
    const bool compares = function == equal || function == less || function == less_or_equal;
    return this->add(Pointwise{function}, std::move(inputs), std::move(shape),
                     compares ? dtypes::boolean : dtype);
}

NodeId Builder::cast(NodeId id, DType dtype) {
    return add(Pointwise{Function::cast}, {id}, nodes_[id].shape, dtype);
}

NodeId Builder::reshape(NodeId id, Shape shape) {
    const auto& input = nodes_[id];
    require_possible(shape);
    if (element_count(shape) != input.count()) {
        throw InputError("a tensor of {} cannot take the shape {}", shape_text(input.shape),
                         shape_text(shape));
    }
    return add(Reshape{}, {id}, std::move(shape), input.dtype);
}

NodeId Builder::with_rank(NodeId id, std::size_t rank) {
    auto shape = nodes_[id].shape;
    if (shape.size() >= rank) return id;
    shape.insert(shape.begin(), rank - shape.size(), 1);
    return reshape(id, std::move(shape));
}

NodeId Builder::transpose(NodeId id, std::vector<std::size_t> axes) {
    const auto& input = nodes_[id];
    Shape shape;
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
        if (axes.size() != input.shape.size() || std::ranges::count(axes, axis) != 1) {
            throw InputError("the order does not name each axis of {} once",
                             shape_text(input.shape));
        }
    }
    for (const auto axis : axes) {
        require_axis(input, axis);
        shape.push_back(input.shape[axis]);
    }
    return add(Transpose{std::move(axes)}, {id}, std::move(shape), input.dtype);
}

NodeId Builder::slice(NodeId id, std::size_t axis, std::int64_t start, std::int64_t count,
                      std::int64_t step) {
    const auto& input = nodes_[id];
    require_axis(input, axis);
    auto shape = input.shape;
    shape[axis] = count;
    require_possible(shape);
    if (count <= 1) step = 1;
    const auto last = start + (count - 1) * step;
    if (count > 0 && (std::min(start, last) < 0 || std::max(start, last) >= input.shape[axis])) {
        throw InputError("positions {} to {} are not all within axis {} of {}", start, last, axis,
                         shape_text(input.shape));
    }
    Slice slice{Shape(shape.size(), 0), Shape(shape.size(), 1)};
    slice.starts[axis] = start;
    slice.steps[axis] = step;
    return add(std::move(slice), {id}, std::move(shape), input.dtype);
}

NodeId Builder::expand(NodeId id, Shape shape) {
    const auto& input = nodes_[id];
    require_possible(shape);
    if (broadcast(input.shape, shape) != shape) {
        throw InputError("a tensor of {} does not expand to {}", shape_text(input.shape),
                         shape_text(shape));
    }
    id = with_rank(id, shape.size());
    return add(Expand{}, {id}, std::move(shape), input.dtype);
}

NodeId Builder::concat(std::vector<NodeId> ids, std::size_t axis) {
    const auto& first = nodes_[ids.front()];
    std::int64_t total = 0;
    auto shape = first.shape;
    require_axis(first, axis);
    for (const auto id : ids) {
        const auto& input = nodes_[id];
        require_axis(input, axis);
        require_dtype(input, first.dtype);
        shape[axis] = input.shape[axis];
        if (input.shape != shape) {
            throw InputError("tensors of {} and {} cannot be joined along axis {}",
                             shape_text(first.shape), shape_text(input.shape), axis);
        }
        total += input.shape[axis];
    }
    shape[axis] = total;
    return add(Concat{axis}, std::move(ids), std::move(shape), first.dtype);
}

NodeId Builder::pad(NodeId id, Shape before, const Shape& after, double value) {
    auto shape = nodes_[id].shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        shape[axis] += before[axis] + after[axis];
    return add(Pad{std::move(before), value}, {id}, std::move(shape), nodes_[id].dtype);
}

NodeId Builder::take(NodeId id, std::vector<NodeId> positions) {
    for (const auto each : positions) {
        if (nodes_[each].dtype.kind != 'i') require_dtype(nodes_[each], int64);
    }
    auto shape = align(positions);
    require_possible(shape);
    if (nodes_[id].count() == 0 && element_count(shape) > 0) {
        throw InputError("it reads from a tensor that has no elements");
    }
    positions.insert(positions.begin(), id);
    return add(Take{}, std::move(positions), std::move(shape), nodes_[id].dtype);
}

NodeId Builder::reduce(NodeId id, Reduction reduction, std::size_t axis) {
    const auto& input = nodes_[id];
    require_axis(input, axis);
    auto shape = input.shape;
    shape[axis] = 1;
    if (reduction == Reduction::arg_min || reduction == Reduction::arg_max) {
        return add(Reduce{reduction, axis}, {id}, std::move(shape), int64);
    }
    if (input.shape[axis] == 1) return id;
    return add(Reduce{reduction, axis}, {id}, std::move(shape), input.dtype);
}

} // namespace kernhost::graph
