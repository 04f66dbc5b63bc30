#pragma once

#include "inference/graph/onnx_tensor.hpp"
#include "inference/model.hpp"

#include <set>
#include <span>

namespace kernhost::graph {

struct OnnxGraph;

struct OnnxAttribute {
    std::string_view name;
    Message proto;
    std::shared_ptr<const OnnxTensor> tensor;
    std::shared_ptr<const OnnxGraph> graph;
};

struct OnnxNode {
    std::string_view type;
    /// Empty for ONNX's own operators.
    std::string_view domain;
    std::string_view name;
    /// An empty name stands for one that is left out.
    std::vector<std::string_view> inputs;
    std::vector<std::string_view> outputs;
    std::vector<OnnxAttribute> attributes;
    /// Every tensor that it needs: its inputs, and what its inner graphs use from outside.
    std::vector<std::string_view> reads;

    /// As in "Conv '/model.0/conv/Conv'". A node with no name goes by its first output.
    [[nodiscard]] std::string description() const;
};

struct OnnxGraph {
    /// Each comes after those that it reads from.
    std::vector<OnnxNode> nodes;
    std::map<std::string_view, OnnxTensor> weights;
    std::vector<std::string_view> outputs;
    /// What it reads and does not define.
    std::set<std::string_view> outer_names;
};

/// The structure of an ONNX file. It points into the file's bytes, and copies no weights.
class OnnxFile {
public:
    /// Throws InputError, naming the file, if it is damaged or past a limit, or if an input or an
    /// output is not a tensor of numbers.
    OnnxFile(fs::path file, std::shared_ptr<const std::string> bytes);

    /// What the file declares. The runtime is left empty.
    [[nodiscard]] const ModelInfo& info() const { return info_; }
    /// The outside files that hold its weights, relative to its folder.
    [[nodiscard]] const std::set<std::string>& weight_files() const { return weight_files_; }
    [[nodiscard]] const std::string& bytes() const { return *bytes_; }
    [[nodiscard]] const OnnxGraph& graph() const { return graph_; }
    /// The version of ONNX's own operators that it uses, or 0 if it names none.
    [[nodiscard]] std::int64_t opset() const { return opset_; }

private:
    void read();

    std::shared_ptr<const std::string> bytes_;
    ModelInfo info_;
    std::set<std::string> weight_files_;
    OnnxGraph graph_;
    std::int64_t opset_ = 0;
};

/// The model's bytes with these inner tensors as further outputs, for ONNX Runtime, which works out
/// their types. A tensor that is an output already is not added again, so find them by name.
std::string with_outputs(const OnnxFile& file, std::span<const std::string> tensors);

} // namespace kernhost::graph
