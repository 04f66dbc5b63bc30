// Operators that rearrange elements in a fixed pattern.

#include "inference/graph/fold.hpp"
#include "inference/graph/limits.hpp"
#include "inference/graph/operators/operation.hpp"

#include <algorithm>
#include <numeric>

namespace kernhost::graph {
namespace {

Shape first_axes(std::size_t count) {
    Shape axes(count);
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
}

Shape required_list(Operation& op, std::string_view name, std::size_t index, std::int64_t since) {
    auto values = op.list(name, index, since);
    if (!values) throw InputError("it is given no {}", name);
    return std::move(*values);
}

Terms identity(Operation& op) { return {op.input(0)}; }

Terms reshape(Operation& op) {
    const auto x = op.input(0);
    auto shape = integers_of(op.constant(1));
    const bool keeps_zeros = op.flag("allowzero");
    for (std::size_t axis = 0; axis < std::min(shape.size(), x.rank()); ++axis) {
        if (shape[axis] == 0 && !keeps_zeros) shape[axis] = x.shape()[axis];
    }
    if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
        *free = 1;
        require_possible(shape);
        *free = x.count() / std::max<std::int64_t>(element_count(shape), 1);
    }
    return {x.reshape(shape)};
}

Terms flatten(Operation& op) {
    const auto x = op.input(0);
    const auto axis =
        op.integer("axis", 1) == std::ssize(x.shape()) ? x.rank() : op.axis(x.rank(), 1);
    return {
        x.reshape({count_between(x.shape(), 0, axis), count_between(x.shape(), axis, x.rank())})};
}

Terms squeeze(Operation& op) {
    const auto x = op.input(0);
    const auto axes = op.list("axes", 1, 13).value_or(Shape{});
    const auto named = named_axes(axes, x.rank());
    Shape shape;
    for (std::size_t axis = 0; axis < x.rank(); ++axis) {
        if (axes.empty() ? x.shape()[axis] != 1 : !named[axis]) shape.push_back(x.shape()[axis]);
    }
    return {x.reshape(shape)};
}

Terms unsqueeze(Operation& op) {
    const auto x = op.input(0);
    const auto axes = required_list(op, "axes", 1, 13);
    Shape shape;
    auto next = x.shape().begin();
    for (const bool is_new : named_axes(axes, x.rank() + axes.size()))
        shape.push_back(is_new ? 1 : *next++);
    return {x.reshape(shape)};
}

Terms transpose(Operation& op) {
    const auto x = op.input(0);
    auto reversed = first_axes(x.rank());
    std::ranges::reverse(reversed);
    const auto axes = op.integers("perm", reversed);
    return {x.transpose({axes.begin(), axes.end()})};
}

Terms join(Operation& op) { return {concat(op.all_inputs(), op.axis(op.input(0).rank(), {}))}; }

Terms split(Operation& op) {
    const auto x = op.input(0);
    const auto axis = op.axis(x.rank(), 0);
    const auto length = x.shape()[axis];
    const auto parts = std::ssize(op.node.outputs);
    if (parts == 0 || op.integer("num_outputs", parts) != parts) {
        throw InputError("its num_outputs is not the number of its outputs");
    }
    auto sizes = op.list("split", 1, 13).value_or(Shape{});
    if (sizes.empty()) {
        sizes.assign(parts, (length + parts - 1) / parts);
        if (op.opset >= 18) sizes.back() = length - sizes[0] * (parts - 1);
    }
    require_sizes(sizes, parts, 0, "parts");
    Terms outputs;
    std::int64_t start = 0;
    for (const auto size : sizes)
        outputs.push_back(x.slice(axis, std::exchange(start, start + size), size));
    if (start != length)
        throw InputError("its parts add up to {}, and the axis has {}", start, length);
    return outputs;
}

Terms slice(Operation& op) {
    auto x = op.input(0);
    const auto starts = required_list(op, "starts", 1, 10);
    const auto ends = required_list(op, "ends", 2, 10);
    const auto axes = op.list("axes", 3, 10).value_or(first_axes(starts.size()));
    const auto steps = op.list("steps", 4, 10).value_or(Shape(starts.size(), 1));
    if (ends.size() != starts.size() || axes.size() != starts.size() ||
        steps.size() != starts.size() || std::ranges::count(steps, 0) > 0) {
        throw InputError("it needs a start, an end and a step other than 0 for each axis");
    }
    std::ignore = named_axes(axes, x.rank());
    for (std::size_t at = 0; at < starts.size(); ++at) {
        const auto axis = axis_from(axes[at], x.rank());
        const auto length = x.shape()[axis];
        if (length == 0) continue;
        const auto step = std::clamp(steps[at], -max_elements, max_elements);
        const auto place = [&](std::int64_t position, std::int64_t least) {
            return std::clamp(position < 0 ? position + length : position, least,
                              step > 0 ? length : length - 1);
        };
        const auto start = place(starts[at], 0);
        // As in ONNX Runtime, the largest integer means "to the end" in either direction.
        const bool is_open = ends[at] == INT32_MAX || ends[at] == INT64_MAX;
        const auto distance =
            step > 0 ? place(ends[at], 0) - start : start - (is_open ? -1 : place(ends[at], -1));
        x = x.slice(axis, start, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0, step);
    }
    return {x};
}

Terms expand(Operation& op) {
    const auto x = op.input(0);
    const auto shape = integers_of(op.constant(1));
    require_possible(shape);
    return {x.expand(broadcast(x.shape(), shape))};
}

Terms tile(Operation& op) {
    auto x = op.input(0);
    const auto repeats = integers_of(op.constant(1));
    require_sizes(repeats, x.rank(), 0, "repeats");
    for (std::size_t axis = 0; axis < repeats.size(); ++axis) {
        const auto& shape = x.shape();
        if (repeats[axis] == 1) continue;
        if (shape[axis] != 1) x = x.reshape(spliced(shape, axis, axis, {1}));
        x = x.expand(spliced(x.shape(), axis, axis + 1, {repeats[axis]}))
                .reshape(spliced(shape, axis, axis + 1, {repeats[axis] * shape[axis]}));
    }
    return {x};
}

/// Pads an axis with its own elements.
Term padded_from_within(Term x, std::size_t axis, std::int64_t before, std::int64_t after,
                        std::string_view mode) {
    x = x.pad(axis, std::min<std::int64_t>(before, 0), std::min<std::int64_t>(after, 0));
    before = std::max<std::int64_t>(before, 0);
    const auto length = x.shape()[axis];
    auto positions = counting(x.builder(), before + length + std::max<std::int64_t>(after, 0)) -
                     static_cast<double>(before);
    const auto wrapped = [&](double period) {
        return (positions.apply(Function::remainder, period) + period)
            .apply(Function::remainder, period);
    };
    const auto last = static_cast<double>(length - 1);
    if (mode == "wrap") positions = wrapped(last + 1);
    if (mode == "reflect") positions = -(wrapped(2 * last) - last).apply(Function::abs) + last;
    return x.gather(axis, positions);
}

Terms pad(Operation& op) {
    auto x = op.input(0);
    const auto mode = op.choice("mode", {"constant", "reflect", "edge", "wrap"});
    const auto amounts = required_list(op, "pads", 1, 11);
    const auto axes = op.has_input(3) ? integers_of(op.constant(3)) : first_axes(x.rank());
    require_sizes(amounts, 2 * axes.size(), -max_elements, "pads");
    std::ignore = named_axes(axes, x.rank());
    const double value = op.opset < 11     ? op.real("value", 0)
                         : op.has_input(2) ? op.constant_number(2)
                                           : 0;
    // The constant padding of all axes is one node, so that a convolution can take it over.
    Shape before(x.rank());
    Shape after(x.rank());
    for (std::size_t at = 0; at < axes.size(); ++at) {
        const auto axis = axis_from(axes[at], x.rank());
        const auto front = amounts[at];
        const auto back = amounts[at + axes.size()];
        if (mode != "constant") {
            x = padded_from_within(x, axis, front, back, mode);
        } else if (front < 0 || back < 0) {
            x = x.pad(axis, front, back, value);
        } else {
            before[axis] = front;
            after[axis] = back;
        }
    }
    return {{op.builder, op.builder.pad(x.id(), before, after, value)}};
}

/// The side of a block, for an input that must be pictures.
std::int64_t block_size(Operation& op) {
    const auto size = op.integer("blocksize");
    if (op.input(0).rank() != 4 || size < 1 || size > max_elements / size) {
        throw InputError("it needs an input with 4 axes, and a block size that fits it");
    }
    return size;
}

Terms depth_to_space(Operation& op) {
    const auto side = block_size(op);
    const auto x = op.input(0);
    const auto& in = x.shape();
    const auto depth = in[1] / (side * side);
    const auto blocks =
        op.choice("mode", {"DCR", "CRD"}) == "DCR"
            ? x.reshape({in[0], side, side, depth, in[2], in[3]}).transpose({0, 3, 4, 1, 5, 2})
            : x.reshape({in[0], depth, side, side, in[2], in[3]}).transpose({0, 1, 4, 2, 5, 3});
    return {blocks.reshape({in[0], depth, in[2] * side, in[3] * side})};
}

Terms space_to_depth(Operation& op) {
    const auto side = block_size(op);
    const auto x = op.input(0);
    const auto& in = x.shape();
    return {x.reshape({in[0], in[1], in[2] / side, side, in[3] / side, side})
                .transpose({0, 3, 5, 1, 2, 4})
                .reshape({in[0], in[1] * side * side, in[2] / side, in[3] / side})};
}

} // namespace

Operators layout_operators() {
    return {{"Concat", join},
            {"DepthToSpace", depth_to_space},
            {"Expand", expand},
            {"Flatten", flatten},
            {"Identity", identity},
            {"Pad", pad},
            {"Reshape", reshape},
            {"Slice", slice},
            {"SpaceToDepth", space_to_depth},
            {"Split", split},
            {"Squeeze", squeeze},
            {"Tile", tile},
            {"Transpose", transpose},
            {"Unsqueeze", unsqueeze}};
}

} // namespace kernhost::graph
