// Operators that make a tensor from attributes and shapes.

#include "inference/graph/fold.hpp"
#include "inference/graph/limits.hpp"
#include "inference/graph/operators/operation.hpp"

#include <algorithm>
#include <cmath>

namespace kernhost::graph {
namespace {

Term integer_list(Operation& op, const Shape& values) {
    return {op.builder, op.builder.integers({std::ssize(values)}, values)};
}

Terms constant(Operation& op) {
    if (op.has("value_int")) return {integer_list(op, {op.integer("value_int")}).reshape({})};
    if (op.has("value_ints")) return {integer_list(op, op.integers("value_ints"))};
    if (op.has("value_float")) {
        return {{op.builder, op.builder.scalar(op.real("value_float"), dtypes::float32)}};
    }
    if (op.has("value_floats")) {
        const auto values = op.reals("value_floats");
        return {{op.builder, op.builder.constant({std::ssize(values)}, values)}};
    }
    if (!op.has("value")) op.require_all_understood();
    return {op.tensor("value")};
}

Terms constant_of_shape(Operation& op) {
    const auto value = op.has("value") ? op.tensor("value").reshape({})
                                       : Term(op.builder, op.builder.scalar(0, dtypes::float32));
    return {value.expand(integers_of(op.constant(0)))};
}

Terms shape(Operation& op) {
    const auto& sizes = op.input(0).shape();
    const auto rank = std::ssize(sizes);
    const auto place = [&](std::int64_t axis) {
        return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const auto start = place(op.integer("start", 0));
    const auto end = std::max(start, place(op.integer("end", rank)));
    return {integer_list(op, Shape(sizes.begin() + start, sizes.begin() + end))};
}

Terms size(Operation& op) { return {integer_list(op, {op.input(0).count()}).reshape({})}; }

Terms range(Operation& op) {
    const auto step = op.constant_number(2);
    const auto count = std::ceil((op.constant_number(1) - op.constant_number(0)) / step);
    if (!std::isfinite(count)) throw InputError("its range has no end");
    const auto positions = counting(op.builder, std::clamp<double>(count, 0, max_elements + 1));
    const auto start = op.input(0).reshape({});
    return {positions.cast(start.dtype()) * op.input(2).reshape({}) + start};
}

Terms eye_like(Operation& op) {
    const auto x = op.input(0);
    if (x.rank() != 2) throw InputError("its input must be a matrix");
    const auto diagonal =
        (x.iota(1) - x.iota(0)).apply(Function::equal, static_cast<double>(op.integer("k", 0)));
    return {diagonal.cast(op.has("dtype") ? inner_dtype(op.integer("dtype")) : x.dtype())};
}

} // namespace

Operators source_operators() {
    return {{"Constant", constant}, {"ConstantOfShape", constant_of_shape},
            {"EyeLike", eye_like},  {"Range", range},
            {"Shape", shape},       {"Size", size}};
}

} // namespace kernhost::graph
