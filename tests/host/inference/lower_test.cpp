// What the lowered graph is made of, and what is refused. tests/python/engine/ compares each
// operator's results with ONNX Runtime's.

#include "inference/graph/builder.hpp"
#include "inference/graph/fold.hpp"
#include "inference/graph/lower.hpp"
#include "onnx_writer.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_exception.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>

using namespace kernhost;
using namespace kernhost::testing::onnx;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::MessageMatches;
using graph::Unsupported;

namespace {

using Floats = std::vector<float>;

/// The only outside file is w.bin, which holds the bytes 1, 2 and 3.
graph::Graph lowered(const std::string& contents, const std::vector<Shape>& shapes,
                     std::int64_t opset = 18) {
    const graph::OnnxFile file("folder/m.onnx",
                               std::make_shared<std::string>(model(contents, opset)));
    return graph::lower(file, shapes, [](const fs::path& path) {
        return path == "folder/w.bin" ? std::make_shared<std::string>("\1\2\3") : nullptr;
    });
}

/// Lowers nodes that make "y" from "x".
graph::Graph lowered_on(const Shape& shape, const std::string& nodes, std::int64_t opset = 18) {
    return lowered(input("x", shape) + nodes + output("y"), {shape}, opset);
}

/// The graph's first output, which folding works out once the inputs are constants.
Floats result_of(const graph::Graph& lowered, const std::vector<Floats>& inputs) {
    graph::Builder builder;
    std::vector<graph::NodeId> ids;
    for (auto each : lowered.nodes) {
        for (auto& id : each.inputs) id = ids[id];
        const auto* given = each.as<graph::Input>();
        ids.push_back(given ? builder.constant(each.shape, inputs[given->number])
                            : builder.add(each));
    }
    return graph::floats_of(builder[ids[lowered.outputs[0]]]);
}

template <class Kind> auto count_of(const graph::Graph& lowered) {
    return std::ranges::count_if(lowered.nodes, &graph::Node::is<Kind>);
}

template <class Refusal>
void check_refused(const std::string& nodes, const std::string& words, std::int64_t opset = 18) {
    CHECK_THROWS_MATCHES(lowered_on({1, 1, 2, 2}, nodes, opset), Refusal,
                         MessageMatches(ContainsSubstring(words)));
}

} // namespace

TEST_CASE("quantised weights in an outside file fold, and nodes keep their names") {
    const auto result =
        lowered_on({2}, weight("w", int8, {2}, outside("w.bin", "1")) + floats("scale", {}, {0.5}) +
                            node("DequantizeLinear", {"w", "scale"}, {"real"}) +
                            node("Mul", {"x", "real"}, {"y"}));
    REQUIRE(result.nodes.size() == 3);
    CHECK(graph::floats_of(result[1]) == Floats{1, 1.5});
    CHECK(result[2].origin == "Mul 'y'");
    CHECK(result[2].tensor == "y");
}

TEST_CASE("a model of halves has casts only at its ends") {
    const auto result =
        lowered(input("x", {2}, float16) + node("Exp", {"x"}, {"a"}) +
                    node("Cast", {"a"}, {"b"}, with_integer("to", float32)) +
                    node("Cast", {"b"}, {"y"}, with_integer("to", float16)) + output("y", float16),
                {{2}});
    REQUIRE(result.nodes.size() == 4);
    CHECK(result[2].applies(graph::Function::exp));
    CHECK(result[2].dtype == dtypes::float32);
    CHECK(result[3].dtype == dtypes::float16);
}

TEST_CASE("regular patterns become views") {
    const auto doubled = lowered_on({1, 1, 1, 2}, floats("scales", {4}, {1, 1, 2, 2}) +
                                                      node("Resize", {"x", "", "scales"}, {"y"}));
    CHECK(count_of<graph::Take>(doubled) == 0);
    CHECK(result_of(doubled, {{1, 2}}) == Floats{1, 1, 2, 2, 1, 1, 2, 2});

    const auto patched = lowered_on({4}, weight("at", int64, {2, 1}, raw(Shape{1, -2})) +
                                             floats("new", {2}, {8, 9}) +
                                             node("ScatterND", {"x", "at", "new"}, {"y"}));
    CHECK(count_of<graph::Take>(patched) == 0);
    CHECK(result_of(patched, {{1, 2, 3, 4}}) == Floats{1, 8, 9, 4});

    const auto tiled = lowered_on({1, 1, 1, 2}, floats("w", {1, 1, 2, 2}, {1, 2, 3, 4}) +
                                                    node("ConvTranspose", {"x", "w"}, {"y"},
                                                         with_integers("strides", {2, 2})));
    CHECK(count_of<graph::Pad>(tiled) == 0);
    CHECK(result_of(tiled, {{1, 10}}) == Floats{1, 2, 10, 20, 3, 4, 30, 40});
}

TEST_CASE("a nearest Resize sees a tie that floats miss") {
    const auto modes = with_text("coordinate_transformation_mode", "asymmetric") +
                       with_text("nearest_mode", "round_prefer_ceil");
    const auto result =
        lowered_on({7}, list("size", {2}) + node("Resize", {"x", "", "", "size"}, {"y"}, modes));
    CHECK(result_of(result, {{0, 1, 2, 3, 4, 5, 6}}) == Floats{0, 4});
}

TEST_CASE("an If on a shape becomes its branch") {
    const auto branches =
        with_graph("then_branch", node("Mul", {"x", "ten"}, {"a"}) + output("a")) +
        with_graph("else_branch", node("Neg", {"x"}, {"b"}) + output("b"));
    const auto contents = input("x", {-1}) + list("one", {1}) + floats("ten", {}, {10}) +
                          node("Shape", {"x"}, {"size"}) +
                          node("Equal", {"size", "one"}, {"single"}) +
                          node("If", {"single"}, {"y"}, branches) + output("y");
    CHECK(result_of(lowered(contents, {{1}}), {{3}}) == Floats{30});
    CHECK(result_of(lowered(contents, {{2}}), {{3, 4}}) == Floats{-3, -4});
}

TEST_CASE("sizes that depend on values are counted at run time") {
    const auto result = lowered(
        input("boxes", {5, 4}) + input("scores", {5}) + suppression() + output("y"), {{5, 4}, {5}});
    // Only the first two overlap.
    const Floats boxes{0, 0, 9, 9, 1, 1, 9, 9, 20, 0, 29, 9, 40, 0, 49, 9, 60, 0, 69, 9};
    CHECK(result_of(result, {boxes, {0, 0, 0, 0, 0}}) == Floats(12, 0));
    CHECK(result_of(result, {boxes, {0.5, 0.75, 0, 1, 0}}) ==
          Floats{40, 0, 49, 9, 1, 1, 9, 9, 0, 0, 0, 0});
    CHECK(result_of(result, {boxes, {1, 1, 1, 1, 1}}) ==
          Floats{0, 0, 9, 9, 20, 0, 29, 9, 40, 0, 49, 9});
}

TEST_CASE("a counted number of rows is written into a fixed tensor") {
    const auto result =
        lowered_on({4}, list("0", {0}) + weight("rows", int64, {4, 1}, raw(Shape{0, 1, 2, 3})) +
                            floats("blank", {4}, {9, 9, 9, 9}) + node("NonZero", {"x"}, {"found"}) +
                            node("Transpose", {"found"}, {"places"}) +
                            node("GatherND", {"x", "places"}, {"values"}) +
                            node("Shape", {"values"}, {"count"}) +
                            node("Slice", {"rows", "0", "count"}, {"first"}) +
                            node("ScatterND", {"blank", "first", "values"}, {"y"}));
    CHECK(result_of(result, {{0, 5, 0, 6}}) == Floats{5, 6, 9, 9});
    CHECK(result_of(result, {{0, 0, 0, 0}}) == Floats{9, 9, 9, 9});
}

TEST_CASE("a counted axis is refused wherever its unused end would show") {
    const auto found = node("NonZero", {"x"}, {"places"}) +
                       node("Cast", {"places"}, {"found"}, with_integer("to", float32));
    check_refused<Unsupported>(found + node("Neg", {"found"}, {"y"}),
                               "the shape of the output 'y' depends on the values");
    for (const auto& use : {node("Softmax", {"found"}, {"y"}), node("ReduceMean", {"found"}, {"y"}),
                            list("flat", {-1}) + node("Reshape", {"found", "flat"}, {"y"}),
                            node("Concat", {"found", "found"}, {"y"}, with_integer("axis", 1))}) {
        check_refused<Unsupported>(found + use,
                                   "'y': it is given a tensor whose shape depends on values");
    }
}

TEST_CASE("what the engine lacks is refused with the operator and the node") {
    const auto unknown = node("Det", {"x"}, {"y"}, encoded_field(3, "/head/Det"));
    check_refused<Unsupported>(unknown, "Det '/head/Det': this operator is not implemented");
    check_refused<Unsupported>(node("Relu", {"x"}, {"y"}, encoded_field(7, "my.own")),
                               "Relu 'y': operators of the domain 'my.own'");
    check_refused<Unsupported>(node("Relu", {"x"}, {"y"}, with_integer("leak", 1)),
                               "Relu 'y': the attribute 'leak'");
    check_refused<Unsupported>(node("Pad", {"x"}, {"y"}, with_text("mode", "blur")),
                               "Pad 'y': the mode 'blur'");
    check_refused<Unsupported>(node("Reshape", {"x", "x"}, {"y"}),
                               "Reshape 'y': its input 'x' depends on the values");
    check_refused<Unsupported>(node("Relu", {"x"}, {"y"}), "opset 6", 6);
    CHECK_NOTHROW(lowered_on({1}, node("Relu", {"x"}, {"y"}) + node("Det", {"x"}, {"unused"})));
}

TEST_CASE("a damaged model, or a shape that does not fit it, is refused with the file") {
    const auto sum = node("Add", {"x", "w"}, {"y"});
    check_refused<InputError>(floats("w", {3}, {1, 2, 3}) + sum,
                              "folder/m.onnx: Add 'y': the shapes");
    check_refused<InputError>(weight("w", float32, {1}, outside("gone.bin")) + sum,
                              "folder/gone.bin, is missing");
    check_refused<InputError>(weight("w", float32, {1}, outside("w.bin")) + sum,
                              "beyond the end of w.bin");
    check_refused<InputError>(list("at", {1}) + node("Gather", {"x", "at"}, {"y"}),
                              "the index 1 is outside");
    CHECK_THROWS_WITH(lowered(input("x", {-1, 3}) + output("x"), {{2, 4}}),
                      "folder/m.onnx: the input 'x' takes (?, 3), and is given (2, 4)");
}

TEST_CASE("a small file cannot ask for much memory or time") {
    const auto zeros = node("ConstantOfShape", {"shape"}, {"zeros"});
    const auto product = node("MatMul", {"zeros", "zeros"}, {"y"});
    check_refused<Unsupported>(list("shape", {1 << 16, 1 << 16}) + zeros + product,
                               "past the limit of 2147483647 elements");
    check_refused<Unsupported>(list("shape", {1 << 14, 1 << 14}) + zeros + product,
                               "ConstantOfShape 'zeros': working out");
    check_refused<Unsupported>(list("shape", {1 << 10, 1 << 10}) + zeros + product,
                               "MatMul 'y': working out");
}
