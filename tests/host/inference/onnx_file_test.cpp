#include "inference/graph/limits.hpp"
#include "inference/graph/onnx_file.hpp"
#include "onnx_writer.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using namespace kernhost;
using namespace kernhost::testing::onnx;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;

namespace {

graph::OnnxFile opened(const std::string& bytes) {
    return {"folder/m.onnx", std::make_shared<std::string>(bytes)};
}

void check_refused(const std::string& bytes, const std::string& cause) {
    CHECK_THROWS_AS(opened(bytes), InputError);
    CHECK_THROWS_WITH(opened(bytes),
                      StartsWith("folder/m.onnx: is not an ONNX model that can be loaded: ") &&
                          ContainsSubstring(cause));
}

std::string relu() { return input("x", {1}) + node("Relu", {"x"}, {"y"}) + output("y"); }

} // namespace

TEST_CASE("an ONNX file tells its inputs, outputs, metadata and files of weights") {
    const auto metadata = encoded_field(14, encoded_field(1, "stride") + encoded_field(2, "32"));
    const auto file = opened(model(input("x", {-1, 3}, float16) + input("w", {2}) +
                                   weight("w", float32, {2}, outside("data/w.bin")) +
                                   node("Shape", {"x"}, {"y"}) + output("y", int64)) +
                             metadata);
    const auto& info = file.info();
    REQUIRE(info.inputs.size() == 1);
    CHECK(info.inputs[0].name == "x");
    CHECK(info.inputs[0].shape == Shape{-1, 3});
    CHECK(info.inputs[0].dtype == dtypes::float16);
    CHECK(info.outputs.at(0).dtype == DType{'i', 8});
    CHECK(info.metadata.at("stride") == "32");
    CHECK(file.weight_files() == std::set<std::string>{"data/w.bin"});
}

TEST_CASE("nodes are sorted, also by what their inner graphs read") {
    const auto branch = node("Neg", {"b"}, {"inner"}) + output("inner");
    const auto file = opened(model(node("If", {"x"}, {"y"}, with_graph("then_branch", branch)) +
                                   node("Exp", {"a"}, {"b"}) + node("Abs", {"x"}, {"a"}) +
                                   input("x", {1}) + output("y")));
    Names types;
    for (const auto& each : file.graph().nodes) types.emplace_back(each.type);
    CHECK(types == Names{"Abs", "Exp", "If"});
}

TEST_CASE("what is no model is refused by name") {
    check_refused("", "it has no output");
    check_refused("<html>Not found</html>", "in another format");
    check_refused("version https://git-lfs.github.com/spec/v1\n", "git lfs pull");
    const auto whole = model(relu());
    for (std::size_t size = 0; size < whole.size(); ++size)
        check_refused(whole.substr(0, size), "it ");
}

TEST_CASE("a damaged graph is refused") {
    check_refused(model(relu() + node("Neg", {"b"}, {"a"}) + node("Neg", {"a"}, {"b"})), "cycle");
    check_refused(model(relu() + node("Neg", {"ghost"}, {"a"})),
                  "nothing defines the tensor 'ghost'");
    check_refused(model(relu() + output("ghost")), "nothing defines the tensor 'ghost'");
    check_refused(model(relu() + node("Neg", {"x"}, {"y"})), "'y' is defined twice");
    check_refused(model(relu() + input("words", {1}, text)), "'words' is not a tensor of numbers");
}

TEST_CASE("a tensor must fill its shape, and stay in the model's folder") {
    check_refused(model(relu() + floats("w", {2, 2}, {1, 2, 3})),
                  "'w' has 12 bytes, and its shape (2, 2) needs 16");
    check_refused(model(relu() + weight("w", int64, {3}, numbers(7, {1, 2}))), "'w' has 16 bytes");
    check_refused(model(relu() + weight("w", float32, {1}, outside("w.bin", "-4"))),
                  "not a number");
    for (const auto* path : {"../w.bin", "data/../../w.bin", "/w.bin", ""}) {
        check_refused(model(relu() + weight("w", float32, {1}, outside(path))),
                      "not in the model's folder");
    }
}

TEST_CASE("a file past a limit is refused") {
    for (const auto& shape :
         {Shape{-1}, Shape{1 << 16, 1 << 15}, Shape{0, 1LL << 62, 4}, Shape(33, 1)}) {
        check_refused(model(relu() + floats("w", shape, {})),
                      "over 32 axes or over 2147483647 elements");
    }
    check_refused(model(relu() + input("z", Shape(9, 1))), "'z' has more than 8 axes");

    auto nested = relu();
    for (int depth = 0; depth < graph::max_graph_nesting; ++depth)
        nested = node("If", {}, {}, with_graph("g", nested));
    CHECK_NOTHROW(opened(model(relu() + nested)));
    check_refused(model(relu() + node("If", {}, {}, with_graph("g", nested))),
                  "nested more than 16 deep");

    auto nodes = encoded_field(1, "");
    while (nodes.size() / 2 <= graph::max_file_entries) nodes += nodes;
    check_refused(model(relu() + nodes), "more than 2000000 nodes");
}

TEST_CASE("inner tensors are added as outputs, each once") {
    const auto file = opened(model(relu() + node("Neg", {"x"}, {"a"})));
    const auto bytes = graph::with_outputs(file, Names{"a", "y", "a"});
    CHECK(bytes == file.bytes() + encoded_field(7, encoded_field(12, encoded_field(1, "a"))));
}
