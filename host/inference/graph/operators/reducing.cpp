// Reductions, and the normalisations that are made of them.

#include "inference/graph/operators/operation.hpp"

#include <algorithm>

namespace kernhost::graph {
namespace {

/// For each axis, whether it is reduced.
using Axes = std::vector<bool>;

Axes axes_from(std::size_t first, std::size_t rank) {
    Axes axes(first, false);
    axes.resize(rank, true);
    return axes;
}

/// The axes stay, with size 1. Neighbouring ones are reduced together.
Term reduced(Term x, Reduction reduction, const Axes& axes) {
    for (auto end = axes.size(); end > 0; --end) {
        if (!axes[end - 1]) continue;
        auto first = end - 1;
        while (first > 0 && axes[first - 1]) --first;
        const auto& shape = x.shape();
        x = x.reshape(spliced(shape, first, end, {count_between(shape, first, end)}))
                .reduce(reduction, first)
                .reshape(spliced(shape, first, end, Shape(end - first, 1)));
        end = first + 1;
    }
    return x;
}

Term sum(Term x, const Axes& axes) { return reduced(x, Reduction::sum, axes); }
Term product(Term x, const Axes& axes) { return reduced(x, Reduction::product, axes); }
Term least(Term x, const Axes& axes) { return reduced(x, Reduction::min, axes); }
Term most(Term x, const Axes& axes) { return reduced(x, Reduction::max, axes); }
Term sum_of_sizes(Term x, const Axes& axes) { return sum(x.apply(Function::abs), axes); }
Term sum_of_squares(Term x, const Axes& axes) { return sum(x * x, axes); }
Term log_sum(Term x, const Axes& axes) { return sum(x, axes).apply(Function::log); }

Term length(Term x, const Axes& axes) {
    return sum_of_squares(x, axes).cast(dtypes::float32).apply(Function::sqrt).cast(x.dtype());
}

Term mean(Term x, const Axes& axes) {
    const auto total = sum(x, axes);
    const auto count = x.count() / std::max<std::int64_t>(total.count(), 1);
    return total / static_cast<double>(std::max<std::int64_t>(count, 1));
}

Term log_sum_exp(Term x, const Axes& axes) {
    constexpr double largest = std::numeric_limits<float>::max();
    const auto peak = most(x, axes).clamped(-largest, largest);
    return log_sum((x - peak).apply(Function::exp), axes) + peak;
}

Term without_reduced_axes(Operation& op, Term x, const Axes& axes) {
    if (op.flag("keepdims", true)) return x;
    Shape shape;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
        if (!axes[axis]) shape.push_back(x.shape()[axis]);
    }
    return x.reshape(shape);
}

template <Term (*Formula)(Term, const Axes&)> Terms reduce(Operation& op) {
    const auto x = op.input(0);
    const auto listed = op.list("axes", 1, op.node.type == "ReduceSum" ? 13 : 18).value_or(Shape{});
    const bool takes_all = !op.flag("noop_with_empty_axes") && listed.empty();
    const auto axes = takes_all ? axes_from(0, x.rank()) : named_axes(listed, x.rank());
    return {without_reduced_axes(op, Formula(x, axes), axes)};
}

template <Reduction Kind> Terms position(Operation& op) {
    const auto x = op.input(0);
    const auto axis = op.axis(x.rank(), 0);
    const auto size = x.shape()[axis];
    const auto found =
        op.flag("select_last_index")
            ? -x.slice(axis, size - 1, size, -1).reduce(Kind, axis) + static_cast<double>(size - 1)
            : x.reduce(Kind, axis);
    return {
        without_reduced_axes(op, found, named_axes({static_cast<std::int64_t>(axis)}, x.rank()))};
}

template <Term (*Formula)(Term, const Axes&)> Terms global_pool(Operation& op) {
    const auto x = op.floats(0, 2);
    return {Formula(x, axes_from(2, x.rank()))};
}

Term softmax(Term x, std::size_t axis) {
    const auto raised = (x - x.reduce(Reduction::max, axis)).apply(Function::exp);
    return raised / raised.reduce(Reduction::sum, axis);
}

Term log_softmax(Term x, std::size_t axis) {
    const auto lowered = x - x.reduce(Reduction::max, axis);
    return lowered - lowered.apply(Function::exp).reduce(Reduction::sum, axis).apply(Function::log);
}

Term hardmax(Term x, std::size_t axis) {
    return x.reduce(Reduction::arg_max, axis).apply(Function::equal, x.iota(axis)).cast(x.dtype());
}

/// Before opset 13, these operators treat all axes from `axis` on as one.
template <Term (*Formula)(Term, std::size_t)> Terms along_axis(Operation& op) {
    const auto x = op.floats(0);
    if (op.opset >= 13) return {Formula(x, op.axis(x.rank(), -1))};
    const auto axis = op.axis(x.rank(), 1);
    const auto rows =
        spliced(x.shape(), axis, x.rank(), {count_between(x.shape(), axis, x.rank())});
    return {Formula(x.reshape(rows), axis).reshape(x.shape())};
}

struct Standardised {
    Term values;
    Term mean;
    Term inverse_deviation;
};

Standardised standardised(Operation& op, Term x, std::size_t first_axis) {
    // Everything is computed in float32, whatever this asks for.
    op.ignore("stash_type");
    const auto axes = axes_from(first_axis, x.rank());
    const auto centre = mean(x, axes);
    const auto offset = x - centre;
    const auto variance = mean(offset * offset, axes) + op.real("epsilon", 1e-5F);
    const auto inverse = x.number(1) / variance.apply(Function::sqrt);
    return {offset * inverse, centre, inverse};
}

Terms layer_normalisation(Operation& op) {
    const auto x = op.floats(0);
    const auto [values, centre, inverse] = standardised(op, x, op.axis(x.rank(), -1));
    const auto scaled = values * op.input(1);
    return {op.has_input(2) ? scaled + op.input(2) : scaled, centre, inverse};
}

Terms root_mean_square_normalisation(Operation& op) {
    const auto x = op.floats(0);
    op.ignore("stash_type");
    const auto square = mean(x * x, axes_from(op.axis(x.rank(), -1), x.rank()));
    return {x / (square + op.real("epsilon", 1e-5F)).apply(Function::sqrt) * op.input(1)};
}

Term scaled_by_channel(Operation& op, Term x) {
    return x * op.input(1).along(1, x.rank()) + op.input(2).along(1, x.rank());
}

Terms instance_normalisation(Operation& op) {
    return {scaled_by_channel(op, standardised(op, op.floats(0, 2), 2).values)};
}

Terms group_normalisation(Operation& op) {
    const auto x = op.floats(0, 2);
    const auto groups = op.integer("num_groups");
    require_sizes({groups}, 1, 1, "num_groups");
    const auto grouped =
        x.reshape({x.shape()[0], groups, count_between(x.shape(), 1, x.rank()) / groups});
    const auto values = standardised(op, grouped, 2).values;
    // Before opset 21, the scale and the bias have one value for each group.
    if (op.opset < 21) return {scaled_by_channel(op, values).reshape(x.shape())};
    return {scaled_by_channel(op, values.reshape(x.shape()))};
}

Terms batch_normalisation(Operation& op) {
    const auto x = op.floats(0, 2);
    op.ignore("momentum");
    if (op.flag("training_mode") || op.node.outputs.size() > 1 || !op.flag("spatial", true)) {
        throw Unsupported("it is set for training, or has statistics for each position");
    }
    const auto scale =
        op.input(1) / (op.input(4) + op.real("epsilon", 1e-5F)).apply(Function::sqrt);
    const auto shift = op.input(2) - op.input(3) * scale;
    return {x * scale.along(1, x.rank()) + shift.along(1, x.rank())};
}

Terms norm_normalisation(Operation& op) {
    const auto x = op.floats(0);
    const auto axes = named_axes({op.integer("axis", -1)}, x.rank());
    const auto order = op.integer("p", 2);
    if (order != 1 && order != 2) throw InputError("its p must be 1 or 2");
    const auto norm = order == 1 ? sum_of_sizes(x, axes) : length(x, axes);
    return {norm.apply(Function::equal, 0.).select(norm, x / norm)};
}

/// Each step adds the sums from twice as far back as the last one did.
Terms cumulative_sum(Operation& op) {
    auto x = op.input(0);
    const auto given = std::clamp(op.constant_number(1), -1e9, 1e9);
    if (op.input(1).dtype().kind != 'i') throw InputError("its axis is not an integer");
    const auto axis = axis_from(static_cast<std::int64_t>(given), x.rank());
    const auto direction = op.flag("reverse") ? -1 : 1;
    const auto moved = [&](std::int64_t by) {
        return x.pad(axis, direction * by, -direction * by);
    };
    if (op.flag("exclusive")) x = moved(1);
    for (std::int64_t by = 1; by < x.shape()[axis]; by *= 2) x = x + moved(by);
    return {x};
}

} // namespace

Operators reducing_operators() {
    return {{"ArgMax", position<Reduction::arg_max>},
            {"ArgMin", position<Reduction::arg_min>},
            {"BatchNormalization", batch_normalisation},
            {"CumSum", cumulative_sum},
            {"GlobalAveragePool", global_pool<mean>},
            {"GlobalMaxPool", global_pool<most>},
            {"GroupNormalization", group_normalisation},
            {"Hardmax", along_axis<hardmax>},
            {"InstanceNormalization", instance_normalisation},
            {"LayerNormalization", layer_normalisation},
            {"LogSoftmax", along_axis<log_softmax>},
            {"LpNormalization", norm_normalisation},
            {"RMSNormalization", root_mean_square_normalisation},
            {"ReduceL1", reduce<sum_of_sizes>},
            {"ReduceL2", reduce<length>},
            {"ReduceLogSum", reduce<log_sum>},
            {"ReduceLogSumExp", reduce<log_sum_exp>},
            {"ReduceMax", reduce<most>},
            {"ReduceMean", reduce<mean>},
            {"ReduceMin", reduce<least>},
            {"ReduceProd", reduce<product>},
            {"ReduceSum", reduce<sum>},
            {"ReduceSumSquare", reduce<sum_of_squares>},
            {"Softmax", along_axis<softmax>}};
}

} // namespace kernhost::graph
