// ONNX files: reading them, and lowering them to primitives.

#include "inference/graph/lower.hpp"
#include "inference/onnx_writer.hpp"
#include "targets.hpp"

#include <algorithm>

namespace kernhost::fuzzing {
namespace {

using namespace testing::onnx;

std::vector<std::string> seed_models() {
    const auto picture = input("x", {-1, 2, 4, 4}) + output("y");
    const auto window = with_integers("strides", {2, 1}) + with_integers("pads", {1, 0, 1, 0});
    const auto layers =
        weight("q", int8, {2, 2, 2, 1}, outside("w.bin")) + floats("scale", {2}, {0.5, 2}) +
        floats("by", {4}, {1, 1, 2, 1.5}) + node("DequantizeLinear", {"q", "scale"}, {"w"}) +
        node("Conv", {"x", "w"}, {"a"}, window) +
        node("ConvTranspose", {"a", "w", "scale"}, {"b"}, window) +
        node("AveragePool", {"b"}, {"c"}, window + with_integers("kernel_shape", {2, 2})) +
        node("Resize", {"c", "", "by"}, {"d"}, with_text("mode", "linear")) +
        node("Softmax", {"d"}, {"y"});
    // These fold, because they start from a constant.
    const auto constants =
        floats("c", {2, 2}, {1, 2, 3, 4}) + list("1", {1}) + list("0 1", {0, 1}) +
        list("2 -1", {2, -1}) + list("pads", {1, 0, 0, 1}) + node("MatMul", {"c", "c"}, {"a"}) +
        node("Pad", {"a", "pads"}, {"b"}, with_text("mode", "reflect")) +
        node("Slice", {"b", "0 1", "2 -1"}, {"d"}) + node("Tile", {"d", "1 4"}, {"e"}) +
        list("1 4", {1, 4}) + node("TopK", {"e", "1"}, {"f", "g"}) +
        node("GatherElements", {"c", "g"}, {"h"}) + node("ScatterND", {"c", "g", "c"}, {"i"}) +
        node("ReduceMean", {"i", "1"}, {"j"}) + node("Sum", {"f", "h", "j"}, {"k"}) +
        node("Reshape", {"k", "2 -1"}, {"y"}) + output("y");
    const auto branch = node("Split", {"x"}, {"a", "b"}, with_integer("axis", 1)) + output("a");
    return {model(picture + layers) +
                encoded_field(14, encoded_field(1, "names") + encoded_field(2, "{0: 'a'}")),
            model(constants),
            model(picture + weight("yes", boolean, {}, numbers(5, {1})) +
                      node("If", {"yes"}, {"y"}, with_graph("then_branch", branch)),
                  11),
            model(input("boxes", {5, 4}) + input("scores", {5}) + suppression() + output("y"))};
}

void read_and_lower(const std::string& bytes) {
    const graph::OnnxFile file("m.onnx", std::make_shared<std::string>(bytes));
    std::vector<Shape> shapes;
    for (const auto& each : file.info().inputs)
        std::ranges::replace(shapes.emplace_back(each.shape), -1, 2);
    const auto read_weights = [](const fs::path&) {
        return std::make_shared<std::string>(64, '\3');
    };
    // Under the sanitizers, the usual allowance for folding would take minutes to use up.
    const auto lowered = graph::lower(file, shapes, read_weights, 1 << 16);
    for (graph::NodeId id = 0; id < lowered.nodes.size(); ++id) {
        const auto& each = lowered[id];
        for (const auto read : each.inputs) require(read < id, "a node reads a later one");
        const auto* constant = each.as<graph::Constant>();
        require(constant
                    ? constant->bytes && constant->bytes->size() == each.count() * each.dtype.size
                    : each.count() > 0,
                "a node's elements do not fit its shape");
    }
}

} // namespace

FuzzTarget onnx_models() {
    auto seeds = seed_models();
    for (const auto& seed : seeds) read_and_lower(seed);
    return {std::move(seeds), read_and_lower};
}

} // namespace kernhost::fuzzing
