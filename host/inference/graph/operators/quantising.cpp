// Quantised operators, as arithmetic on floats.

#include "inference/graph/operators/operation.hpp"

#include <cmath>

namespace kernhost::graph {
namespace {

/// A scale or a zero point that broadcasts against `x`: one for all, or one for each position
/// along the axis.
Term spread(Term values, Term x, std::int64_t axis) {
    const auto floats = values.cast(dtypes::float32);
    if (floats.count() == 1) return floats.reshape({});
    return floats.rank() == 1 ? floats.along(axis_from(axis, x.rank()), x.rank()) : floats;
}

/// The same for an input of QuantizeLinear or DequantizeLinear, which may have one for each block.
Term parameter(Operation& op, std::size_t index) {
    const auto x = op.input(0);
    const auto block = op.integer("block_size", 0);
    if (block == 0) return spread(op.input(index), x, op.integer("axis", 1));
    require_sizes({block}, 1, 1, "block_size");
    if (op.input(index).rank() != x.rank()) throw InputError("its blocks do not fit its input");
    const auto axis = op.axis(x.rank(), 1);
    const auto blocks = counting(op.builder, x.shape()[axis]) / static_cast<double>(block);
    return op.input(index).cast(dtypes::float32).gather(axis, blocks);
}

/// Rounds values that are already divided by their scale.
Term quantised(Term steps, Term zero, DType dtype) {
    if ((dtype.kind != 'i' && dtype.kind != 'u') || dtype.size > 2) {
        throw Unsupported("quantising to {} is not implemented", dtype.name());
    }
    const auto levels = std::ldexp(1, static_cast<int>(8 * dtype.size));
    const auto low = dtype.kind == 'i' ? -levels / 2 : 0;
    return (steps.apply(Function::round) + zero).clamped(low, low + levels - 1).cast(dtype);
}

Terms quantise(Operation& op) {
    // These concern only floats of 8 bits, and the precision of the division.
    op.ignore("saturate");
    op.ignore("precision");
    const auto x = op.input(0).cast(dtypes::float32);
    const auto code = op.integer("output_dtype", 0);
    const auto dtype = op.has_input(2) ? op.input(2).dtype()
                       : code == 0     ? dtypes::uint8
                                       : inner_dtype(code);
    return {
        quantised(x / parameter(op, 1), op.has_input(2) ? parameter(op, 2) : x.number(0), dtype)};
}

Terms dequantise(Operation& op) {
    // It chooses between kinds of float.
    op.ignore("output_dtype");
    const auto x = op.input(0).cast(dtypes::float32);
    return {(op.has_input(2) ? x - parameter(op, 2) : x) * parameter(op, 1)};
}

Terms quantise_by_range(Operation& op) {
    const auto x = op.floats(0);
    const auto all = x.reshape({x.count()});
    const auto low = all.reduce(Reduction::min, 0).apply(Function::min, 0.).reshape({});
    const auto high = all.reduce(Reduction::max, 0).apply(Function::max, 0.).reshape({});
    const auto scale = (low < high).select((high - low) / 255., 1.);
    const auto zero = (-low / scale).clamped(0., 255.).apply(Function::round);
    return {quantised(x / scale, zero, dtypes::uint8), scale, zero.cast(dtypes::uint8)};
}

/// An input as floats, less its zero point if the node has one.
Term centred(Operation& op, std::size_t index, std::size_t zero_index, std::int64_t axis) {
    const auto x = op.input(index).cast(dtypes::float32);
    return op.has_input(zero_index) ? x - spread(op.input(zero_index), x, axis) : x;
}

Terms integer_conv(Operation& op) {
    return {convolution(op, centred(op, 0, 2, 1), centred(op, 1, 3, 0), {}).cast(dtypes::int32)};
}

Terms integer_matmul(Operation& op) {
    return {matrix_product(centred(op, 0, 2, -2), centred(op, 1, 3, -1)).cast(dtypes::int32)};
}

/// The end of QLinearConv and QLinearMatMul. The axes are those of the two operands' scales.
Terms requantised(Operation& op, Term sums, std::int64_t left_axis, std::int64_t right_axis) {
    const auto scale = spread(op.input(1), sums, left_axis) *
                       spread(op.input(4), sums, right_axis) / spread(op.input(6), sums, left_axis);
    return {quantised(sums * scale, spread(op.input(7), sums, left_axis), op.input(7).dtype())};
}

Terms quantised_conv(Operation& op) {
    const auto bias =
        op.has_input(8) ? std::optional(op.input(8).cast(dtypes::float32)) : std::nullopt;
    return requantised(op, convolution(op, centred(op, 0, 2, 1), centred(op, 3, 5, 0), bias), 1, 1);
}

Terms quantised_matmul(Operation& op) {
    return requantised(op, matrix_product(centred(op, 0, 2, -2), centred(op, 3, 5, -1)), -2, -1);
}

} // namespace

Operators quantising_operators() {
    return {{"ConvInteger", integer_conv},
            {"DequantizeLinear", dequantise},
            {"DynamicQuantizeLinear", quantise_by_range},
            {"MatMulInteger", integer_matmul},
            {"QLinearConv", quantised_conv},
            {"QLinearMatMul", quantised_matmul},
            {"QuantizeLinear", quantise}};
}

} // namespace kernhost::graph
