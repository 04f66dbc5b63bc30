#include "inference/graph/builder.hpp"
#include "inference/graph/fold.hpp"

#include <catch2/catch_test_macros.hpp>

#include <cmath>

using namespace kernhost;
using namespace kernhost::graph;

namespace {

using Floats = std::vector<float>;

NodeId add_input(Builder& builder, const Shape& shape, DType dtype = dtypes::float32) {
    return builder.add(Input{}, {}, shape, dtype);
}

Floats values_of(const Node& node) {
    REQUIRE(node.is<Constant>());
    return floats_of(node);
}

} // namespace

TEST_CASE("the builder drops nodes that change nothing") {
    Builder b;
    const auto x = add_input(b, {2, 3});
    const auto number = [&](double value) { return b.scalar(value, dtypes::float32); };
    CHECK(b.reshape(x, {2, 3}) == x);
    CHECK(b.reshape(b.reshape(x, {6}), {2, 3}) == x);
    CHECK(b.transpose(b.transpose(x, {1, 0}), {1, 0}) == x);
    CHECK(b.slice(x, 1, 0, 3) == x);
    CHECK(b.cast(x, dtypes::float32) == x);
    CHECK(b.concat({b.slice(x, 0, 0, 0), x}, 0) == x);
    CHECK(b.pad(x, {0, 0}, {0, 0}, 1) == x);
    CHECK(b.pointwise(Function::multiply, {number(1), x}) == x);
    CHECK(b.pointwise(Function::add, {x, number(0)}) == x);

    CHECK(b.slice(x, 1, 2, 3, -1) != x);
    CHECK(b.pointwise(Function::subtract, {number(0), x}) != x);
    CHECK(b[b.pointwise(Function::add, {x, b.expand(number(0), {4, 1, 1})})].shape ==
          Shape{4, 2, 3});
}

TEST_CASE("the builder merges transposes, and a product with a sigmoid") {
    Builder b;
    const auto x = add_input(b, {2, 3, 4});
    const auto& turned = b[b.transpose(b.transpose(x, {1, 2, 0}), {0, 2, 1})];
    CHECK(turned.inputs == std::vector{x});
    CHECK(turned.as<Transpose>()->axes == std::vector<std::size_t>{1, 0, 2});

    const auto gate = b.pointwise(Function::sigmoid, {x});
    const auto other = add_input(b, {2, 3, 4});
    CHECK(b[b.pointwise(Function::multiply, {other, gate})].applies(Function::multiply));
    const auto product = b.pointwise(Function::multiply, {gate, x});
    const auto graph = std::move(b).finish({product});
    REQUIRE(graph.nodes.size() == 2);
    CHECK(graph[1].applies(Function::silu));
}

TEST_CASE("an Iota stays only as an index of a Take") {
    Builder b;
    const auto x = add_input(b, {3});
    const auto positions = b.iota({3}, 0);
    CHECK(b[b[b.take(x, {positions})].inputs[1]].is<Iota>());
    const auto sum = b.pointwise(Function::add, {add_input(b, {3}, int64), positions});
    CHECK(values_of(b[b[sum].inputs[1]]) == Floats{0, 1, 2});
}

TEST_CASE("views of constants fold") {
    Builder b;
    const auto c = b.constant({2, 3}, Floats{1, 2, 3, 4, 5, 6});
    CHECK(values_of(b[b.transpose(c, {1, 0})]) == Floats{1, 4, 2, 5, 3, 6});
    CHECK(values_of(b[b.slice(c, 1, 2, 2, -2)]) == Floats{3, 1, 6, 4});
    CHECK(values_of(b[b.expand(b.slice(c, 1, 1, 1), {2, 2})]) == Floats{2, 2, 5, 5});
    CHECK(values_of(b[b.concat({c, b.slice(c, 1, 0, 1)}, 1)]) == Floats{1, 2, 3, 1, 4, 5, 6, 4});
    CHECK(values_of(b[b.pad(c, {0, 1}, {0, 0}, 9)]) == Floats{9, 1, 2, 3, 9, 4, 5, 6});
    CHECK(values_of(b[b.take(c, {b.iota({2, 1}, 0), b.integers({2}, Shape{7, -7})})]) ==
          Floats{3, 1, 6, 4});
}

TEST_CASE("arithmetic on constants folds as the primitives define it") {
    Builder b;
    const auto whole = b.integers({3}, Shape{-7, 7, 7});
    const auto divisors = b.integers({3}, Shape{2, -2, 0});
    CHECK(values_of(b[b.pointwise(Function::divide, {whole, divisors})]) == Floats{-3, -3, 0});
    CHECK(values_of(b[b.pointwise(Function::remainder, {whole, divisors})]) == Floats{-1, 1, 0});
    CHECK(values_of(b[b.reduce(whole, Reduction::arg_max, 0)]) == Floats{1});

    const auto halves = b.constant({4}, Floats{-1.5, 0, 0.5, 2.5});
    CHECK(values_of(b[b.pointwise(Function::round, {halves})]) == Floats{-2, 0, 0, 2});
    CHECK(values_of(b[b.cast(halves, dtypes::int32)]) == Floats{-1, 0, 0, 2});
    CHECK(values_of(b[b.cast(halves, dtypes::boolean)]) == Floats{1, 0, 1, 1});
    CHECK(std::isnan(
        values_of(b[b.pointwise(Function::max, {halves, b.scalar(NAN, dtypes::float32)})])[0]));

    const Floats extremes{0x1p-24F, -65504, INFINITY};
    CHECK(values_of(b[b.cast(b.constant({3}, extremes), dtypes::float16)]) == extremes);

    // This is longer than the runs in which folding works.
    const auto squares = b.pointwise(Function::multiply, {b.iota({3000}, 0), b.iota({3000}, 0)});
    CHECK(integers_of(b[b.reduce(squares, Reduction::sum, 0)]) == Shape{2999LL * 3000 * 5999 / 6});
}

TEST_CASE("layers of constants fold") {
    Builder b;
    const auto picture = b.constant({1, 1, 2, 2}, Floats{1, 2, 3, 4});
    const Window window{.size = {1, 2}, .padding = {0, 1}};
    const auto layer = [&](const Primitive& primitive, const std::vector<NodeId>& inputs) {
        return values_of(b[b.add(primitive, inputs, {1, 1, 2, 2}, dtypes::float32)]);
    };
    CHECK(layer(Convolution{window}, {picture, b.constant({1, 1, 1, 2}, Floats{10, 1}),
                                      b.constant({1}, Floats{100})}) == Floats{101, 112, 103, 134});
    CHECK(layer(Pool{window, Reduction::sum}, {picture}) == Floats{1, 3, 3, 7});
    CHECK(layer(MatMul{}, {picture, picture}) == Floats{7, 10, 15, 22});
    CHECK(values_of(b[b.add(TopK{}, {b.constant({4}, Floats{1, 5, 2, 5})}, {3}, int64)]) ==
          Floats{1, 3, 2});
}

TEST_CASE("the builder refuses what does not fit, and what is too large") {
    Builder b(1000);
    const auto x = add_input(b, {2, 3});
    CHECK_THROWS_AS(b.reshape(x, {5}), InputError);
    CHECK_THROWS_AS(b.slice(x, 1, 2, 2), InputError);
    CHECK_THROWS_AS(b.transpose(x, {0, 0}), InputError);
    CHECK_THROWS_AS(b.pointwise(Function::add, {x, add_input(b, {2})}), InputError);
    CHECK_THROWS_AS(b.pointwise(Function::add, {x, b.scalar(1, int64)}), InputError);
    CHECK_THROWS_AS(b.expand(x, {1 << 30, 2, 3}), Unsupported);
    CHECK_NOTHROW(b.expand(b.scalar(1, dtypes::float32), {200}));
    CHECK_THROWS_AS(b.expand(b.scalar(1, dtypes::float32), {200}), Unsupported);
}
