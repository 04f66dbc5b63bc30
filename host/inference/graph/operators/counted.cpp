#include "inference/graph/operators/counted.hpp"

#include "inference/graph/fold.hpp"
#include "inference/graph/limits.hpp"

#include <algorithm>

namespace kernhost::graph {
namespace {

using Inputs = std::vector<std::optional<Value>>;

bool is_one_of(const Operation& op, std::initializer_list<std::string_view> types) {
    return std::ranges::count(types, op.node.type) > 0;
}

bool is_counted(const std::optional<Value>& value) { return value && value->axis; }
bool holds_sizes(const std::optional<Value>& value) {
    return value && value->count && !value->axis;
}

[[noreturn]] void refuse() {
    throw Unsupported("it is given a tensor whose shape depends on values, and uses it in a way "
                      "that is not implemented");
}

/// Whether two counts are the same at run time.
bool is_same(Term left, Term right) {
    // Each Slice makes its own minimum of a count and a constant.
    const auto& builder = left.builder();
    const auto& a = left.node();
    const auto& b = right.node();
    return left.id() == right.id() ||
           (a.applies(Function::min) && b.applies(Function::min) && a.inputs[0] == b.inputs[0] &&
            integers_of(builder[a.inputs[1]]) == integers_of(builder[b.inputs[1]]));
}

Count shared_count(const Inputs& inputs) {
    std::optional<Count> count;
    for (const auto& input : inputs) {
        if (!input || !input->count) continue;
        if (count && !is_same(count->actual, input->count->actual)) refuse();
        count = input->count;
    }
    return *count;
}

/// Sizes as they would be if the count were its most plus `more`.
Term sizes_at(const Value& value, std::int64_t more) {
    auto& builder = value.term.builder();
    const auto constant = [&](const Shape& numbers) {
        builder.spend(numbers.size() * int64.size);
        return Term(builder, builder.integers(value.term.shape(), numbers));
    };
    return constant(value.sizes) + constant(value.slopes) * static_cast<double>(more);
}

/// Lowers the node as if the count were its most plus `more`. Comparing the results for 0 and for 1
/// shows how they depend on the count. The nodes that are made for 1 are pruned later.
Terms lowered_at(Operation& op, const Inputs& inputs, Lowering lowering, std::int64_t more) {
    for (std::size_t at = 0; at < inputs.size(); ++at) {
        const auto& input = inputs[at];
        if (is_counted(input)) op.inputs[at] = input->term.pad(*input->axis, 0, more * input->unit);
        if (holds_sizes(input)) op.inputs[at] = sizes_at(*input, more);
    }
    try {
        return lowering(op);
    } catch (const InputError&) {
        // The model may be right for the counts that it meets, and only wrong for this one.
        refuse();
    }
}

Values sizes_from(Operation& op, const Inputs& inputs, Lowering lowering) {
    const auto count = shared_count(inputs);
    const auto most = lowered_at(op, inputs, lowering, 0);
    const auto beyond = lowered_at(op, inputs, lowering, 1);
    Values results;
    for (std::size_t at = 0; at < most.size(); ++at) {
        const auto slopes = beyond[at] - most[at];
        Value value{.term = most[at] + slopes * (count.actual - static_cast<double>(count.most)),
                    .count = count,
                    .sizes = integers_of(most[at].node()),
                    .slopes = integers_of(slopes.node())};
        const bool is_fixed = std::ranges::count(value.slopes, 0) == slopes.count();
        results.push_back(is_fixed ? Value{most[at]} : value);
    }
    return results;
}

/// Whether a node that is given sizes makes sizes again: a constant plus a multiple of the count.
bool makes_sizes(Operation& op, const Inputs& inputs) {
    const auto is_known = [](const auto& input) {
        return !input || holds_sizes(input) || input->term.is_constant();
    };
    if (!std::ranges::all_of(inputs, is_known)) return false;
    const auto factors = std::ranges::count_if(inputs, holds_sizes);
    if (op.node.type == "Mul") return factors == 1;
    if (op.node.type == "Cast") return inner_dtype(op.integer("to")) == int64;
    if (is_one_of(op, {"Add", "Concat", "Neg", "Sub", "Where"})) return true;
    return factors == 1 && holds_sizes(inputs[0]) &&
           is_one_of(op, {"Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Transpose",
                          "Unsqueeze"});
}

/// The result of an Equal of sizes, if it is the same for every count. Exporters compare sizes
/// with -1 before an Expand.
std::optional<Term> settled_equality(Operation& op, const Inputs& inputs) {
    if (op.node.type != "Equal" || !holds_sizes(inputs[0]) || !op.input(1).is_constant())
        return std::nullopt;
    const auto side = [&](std::int64_t more) {
        return (sizes_at(*inputs[0], more) - op.input(1)).apply(Function::sign);
    };
    const auto at_most = side(0);
    if (integers_of(at_most.node()) != integers_of(side(-inputs[0]->count->most).node()))
        return std::nullopt;
    return at_most.apply(Function::equal, 0.);
}

bool only_reshapes(const Operation& op) {
    return is_one_of(op, {"Flatten", "Reshape", "Squeeze", "Unsqueeze"});
}

/// Whether an input that holds sizes gives the shape of the result.
bool takes_shape_at(const Operation& op, std::size_t index) {
    return index == 0 ? op.node.type == "ConstantOfShape"
                      : index == 1 && is_one_of(op, {"Expand", "Range", "Reshape"});
}

/// Whether the operator treats each counted thing alone, wherever the counted axis is still there
/// in its result.
bool keeps_things_apart(const Operation& op, const Inputs& inputs) {
    if (is_one_of(op, {"GatherElements", "GatherND"})) return !is_counted(inputs[0]);
    return only_reshapes(op) || op.node.type.starts_with("Reduce") ||
           pointwise_operators().contains(op.node.type) ||
           is_one_of(op, {"ArgMax", "ArgMin", "Concat", "ConstantOfShape", "Expand", "Gather",
                          "Identity", "MatMul", "Range", "Slice", "Split", "Tile", "Transpose"});
}

/// A result as a counted tensor, from its shapes for the largest count and for one more.
Value counted_result(const Operation& op, const Inputs& inputs, Term result, const Shape& beyond) {
    const auto count = shared_count(inputs);
    const auto& shape = result.shape();
    const std::size_t axis = std::ranges::mismatch(shape, beyond).in1 - shape.begin();
    if (beyond.size() != shape.size() || axis == shape.size()) refuse();
    const auto unit = beyond[axis] - shape[axis];
    if (spliced(beyond, axis, axis + 1, {unit * count.most}) != shape) refuse();
    for (const auto& input : inputs) {
        if (!is_counted(input)) continue;
        const auto outer = count_between(input->term.shape(), 0, *input->axis);
        if (only_reshapes(op) ? outer != count_between(shape, 0, axis) : unit != input->unit)
            refuse();
    }
    return {.term = result, .count = count, .axis = axis, .unit = unit};
}

/// A Slice that keeps the first things of a counted tensor. Empty if it slices only other axes.
std::optional<Value> first_things(Operation& op, const Value& input, Lowering lowering) {
    const auto result = lowering(op)[0];
    const auto starts = *op.list("starts", 1, 10);
    const auto axes = op.list("axes", 3, 10);
    for (std::int64_t at = 0; at < std::ssize(starts); ++at) {
        if (axis_from(axes ? (*axes)[at] : at, result.rank()) != input.axis) continue;
        const auto steps = op.list("steps", 4, 10);
        if (starts[at] != 0 || op.list("ends", 2, 10)->at(at) < 0 || (steps && (*steps)[at] != 1) ||
            input.unit != 1) {
            refuse();
        }
        auto count = *input.count;
        if (const auto kept = result.shape()[*input.axis]; kept < count.most) {
            count = {count.actual.apply(Function::min, static_cast<double>(kept)), kept};
        }
        return counted_along(result, *input.axis, count);
    }
    return std::nullopt;
}

/// A Slice of a fixed tensor that ends at the count.
Value up_to_count(Operation& op, const Value& end, Lowering lowering) {
    op.inputs[2] = sizes_at(end, 0);
    const auto result = lowering(op)[0];
    if (end.sizes != Shape{end.count->most} || end.slopes != Shape{1} ||
        op.list("starts", 1, 10) != Shape{0} ||
        op.list("steps", 4, 10).value_or(Shape{1}) != Shape{1})
        refuse();
    const auto axis = axis_from(op.list("axes", 3, 10).value_or(Shape{0})[0], result.rank());
    if (result.shape()[axis] != end.count->most) refuse();
    return counted_along(result, axis, *end.count);
}

/// A ScatterND of counted updates. Those that are not real get positions outside the tensor.
Value with_updates(Operation& op, const Inputs& inputs, Lowering lowering) {
    if (inputs.size() != 3 || is_counted(inputs[0]) || !is_counted(inputs[1]) ||
        !is_counted(inputs[2]) || inputs[1]->axis != inputs[2]->axis)
        refuse();
    std::ignore = shared_count(inputs);
    op.inputs[1] = inputs[1]->is_real().select(op.input(1), static_cast<double>(max_elements));
    return {lowering(op)[0]};
}

/// A Pad that fills a counted tensor up to a fixed size.
Value filled_up(Operation& op, const Inputs& inputs, Lowering lowering) {
    if (inputs.size() < 2 || !is_counted(inputs[0]) || !holds_sizes(inputs[1]) || op.has_input(3))
        refuse();
    op.choice("mode", {"constant"});
    std::ignore = shared_count(inputs);
    const auto& input = *inputs[0];
    Shape slopes(2 * input.term.rank());
    slopes[input.term.rank() + *input.axis] = -input.unit;
    if (inputs[1]->slopes != slopes) refuse();
    op.inputs[0] = input.is_real().select(input.term, op.has_input(2) ? op.constant_number(2) : 0);
    op.inputs[1] = sizes_at(*inputs[1], 0);
    return {lowering(op)[0]};
}

/// A Gather along a counted axis reads only real things, so its result does not have that count.
void forget_gathered_count(Operation& op, Inputs& inputs) {
    const auto data = *inputs[0];
    const auto positions = op.input(1).cast(int64);
    const auto length = data.count->actual * static_cast<double>(data.unit);
    inputs[0] = Value{data.term};
    op.inputs[1] = inputs[1]->term = (positions < 0.).select(positions + length, positions);
}

} // namespace

Values uncounted(const Terms& terms) {
    Values values;
    for (const auto term : terms) values.push_back({term});
    return values;
}

Term Value::is_real() const { return term.iota(*axis) < count->actual * static_cast<double>(unit); }

Value counted_along(Term term, std::size_t axis, const Count& count) {
    if (count.most == 0) return {term};
    if (count.actual.is_constant())
        return {term.slice(axis, 0, integers_of(count.actual.node())[0])};
    return {.term = term, .count = count, .axis = axis};
}

Values lower_counted(Operation& op, const Inputs& inputs, Lowering lowering) {
    if (std::ranges::none_of(inputs, is_counted)) {
        if (makes_sizes(op, inputs)) return sizes_from(op, inputs, lowering);
        if (const auto settled = settled_equality(op, inputs)) return {{*settled}};
    }
    if (op.node.type == "Pad") return {filled_up(op, inputs, lowering)};
    if (op.node.type == "ScatterND") return {with_updates(op, inputs, lowering)};
    if (op.node.type == "Slice" && inputs.size() > 2 && holds_sizes(inputs[2]) &&
        !is_counted(inputs[0])) {
        return {up_to_count(op, *inputs[2], lowering)};
    }
    if (is_one_of(op, {"Shape", "Size"})) return sizes_from(op, inputs, lowering);

    // From here on, sizes that do not give a shape are numbers like any others.
    auto rest = inputs;
    for (std::size_t at = 0; at < rest.size(); ++at) {
        if (holds_sizes(rest[at]) && !takes_shape_at(op, at)) rest[at] = Value{rest[at]->term};
    }
    if (is_counted(rest[0]) && op.node.type == "Gather" &&
        op.axis(op.input(0).rank(), 0) == rest[0]->axis) {
        forget_gathered_count(op, rest);
    }
    if (is_counted(rest[0]) && op.node.type == "Slice") {
        if (const auto first = first_things(op, *rest[0], lowering)) return {*first};
    }
    if (std::ranges::none_of(rest, [](const auto& input) { return input && input->count; })) {
        return uncounted(lowering(op));
    }
    if (!keeps_things_apart(op, rest)) refuse();
    const auto most = lowered_at(op, rest, lowering, 0);
    const auto beyond = lowered_at(op, rest, lowering, 1);
    Values results;
    for (std::size_t at = 0; at < most.size(); ++at) {
        results.push_back(counted_result(op, rest, most[at], beyond[at].shape()));
    }
    return results;
}

} // namespace kernhost::graph
