// Products of matrices.

#include "inference/graph/operators/operation.hpp"

namespace kernhost::graph {
namespace {

Terms matmul(Operation& op) { return {matrix_product(op.floats(0), op.floats(1))}; }

Terms gemm(Operation& op) {
    const auto matrix = [&](std::size_t index, std::string_view is_turned) {
        using Order = std::vector<std::size_t>;
        return op.floats(index).transpose(op.flag(is_turned) ? Order{1, 0} : Order{0, 1});
    };
    const auto product =
        matrix_product(matrix(0, "transA"), matrix(1, "transB")) * op.real("alpha", 1);
    const auto beta = op.real("beta", 1);
    return {op.has_input(2) && beta != 0 ? product + op.input(2) * beta : product};
}

} // namespace

Term matrix_product(Term left, Term right) {
    auto& builder = left.builder();
    const auto a = left.rank() == 1 ? left.along(1, 2) : left;
    const auto b = right.rank() == 1 ? right.along(0, 2) : right;
    if (a.rank() < 2 || b.rank() < 2 || a.shape().back() != b.shape()[b.rank() - 2]) {
        throw InputError("matrices of {} and {} cannot be multiplied", shape_text(left.shape()),
                         shape_text(right.shape()));
    }
    auto shape = broadcast(spliced(a.shape(), a.rank() - 1, a.rank(), {1}),
                           spliced(b.shape(), b.rank() - 2, b.rank() - 1, {1}));
    const auto rank = shape.size();
    const Term product(
        builder,
        builder.add(MatMul{}, {builder.with_rank(a.id(), rank), builder.with_rank(b.id(), rank)},
                    shape, dtypes::float32));
    // An operand that is a vector leaves no axis in the result.
    if (left.rank() == 1) shape = spliced(shape, rank - 2, rank - 1, {});
    if (right.rank() == 1) shape.pop_back();
    return product.reshape(shape);
}

Operators product_operators() { return {{"Gemm", gemm}, {"MatMul", matmul}}; }

} // namespace kernhost::graph
