#include "inference/graph/onnx_file.hpp"

#include "inference/graph/limits.hpp"

#include <algorithm>
#include <queue>

namespace kernhost::graph {
namespace {

// Field numbers, from onnx.proto.
// clang-format off
enum ModelField : std::uint8_t { model_graph = 7, model_opsets = 8, model_metadata = 14 };
enum OpsetField : std::uint8_t { opset_domain = 1, opset_version = 2 };
enum GraphField : std::uint8_t {
    graph_nodes = 1, graph_weights = 5, graph_inputs = 11, graph_outputs = 12, sparse_weights = 15
};
enum NodeField : std::uint8_t {
    node_inputs = 1, node_outputs = 2, node_name = 3, node_type = 4, node_attributes = 5,
    node_domain = 7
};
enum AttributeField : std::uint8_t { attribute_name = 1, attribute_tensor = 5, attribute_graph = 6 };
enum SparseField : std::uint8_t { sparse_values = 1 };
enum ValueField : std::uint8_t { value_name = 1, value_type = 2 };
enum TypeField : std::uint8_t { tensor_type = 1, element_type = 1, tensor_shape = 2 };
enum ShapeField : std::uint8_t { shape_axes = 1, axis_size = 1 };
enum EntryField : std::uint8_t { entry_key = 1, entry_value = 2 };
// clang-format on

using Names = std::set<std::string_view>;
using Parts = std::vector<std::string_view>;

std::string_view plain_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

TensorInfo read_declaration(Message value) {
    TensorInfo tensor{.name = std::string(value.text(value_name))};
    const auto type = value.message(value_type).message(tensor_type);
    const auto dtype = dtype_of_code(type.integer(element_type).value_or(0));
    if (!dtype) throw InputError("'{}' is not a tensor of numbers", tensor.name);
    tensor.dtype = *dtype;
    type.message(tensor_shape).each(shape_axes, [&](std::string_view axis) {
        const auto size = Message(axis).integer(axis_size).value_or(-1);
        tensor.shape.push_back(std::max<std::int64_t>(size, -1));
        if (tensor.shape.size() > max_dimensions) {
            throw InputError("'{}' has more than {} axes", tensor.name, max_dimensions);
        }
    });
    return tensor;
}

/// Puts each node after those that it reads from, and otherwise keeps the file's order. It notes
/// the names that neither a node nor `given` defines.
void sort_nodes(OnnxGraph& graph, const Names& given) {
    auto nodes = std::exchange(graph.nodes, {});
    std::map<std::string_view, std::size_t> makers;
    for (std::size_t index = 0; index < nodes.size(); ++index) {
        for (const auto name : nodes[index].outputs) {
            if (!name.empty() && (given.contains(name) || !makers.emplace(name, index).second)) {
                throw InputError("the tensor '{}' is defined twice", name);
            }
        }
    }
    std::vector<std::vector<std::size_t>> readers(nodes.size());
    std::vector<std::size_t> awaited(nodes.size());
    std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
    for (std::size_t index = 0; index < nodes.size(); ++index) {
        for (const auto name : nodes[index].reads) {
            if (const auto maker = makers.find(name); maker != makers.end()) {
                readers[maker->second].push_back(index);
                ++awaited[index];
            } else if (!given.contains(name)) {
                graph.outer_names.insert(name);
            }
        }
        if (awaited[index] == 0) ready.push(index);
    }
    while (!ready.empty()) {
        const auto index = ready.top();
        ready.pop();
        graph.nodes.push_back(std::move(nodes[index]));
        for (const auto reader : readers[index]) {
            if (--awaited[reader] == 0) ready.push(reader);
        }
    }
    for (std::size_t index = 0; index < nodes.size(); ++index) {
        if (awaited[index] == 0) continue;
        throw InputError("its nodes form a cycle, which {} depends on", nodes[index].description());
    }
    for (const auto name : graph.outputs) {
        if (!makers.contains(name) && !given.contains(name)) graph.outer_names.insert(name);
    }
}

/// Reads graphs, and counts what they hold against the limit.
class Reader {
public:
    explicit Reader(std::set<std::string>& weight_files) : weight_files_(weight_files) {}

    /// The field's values in a message that is stored in parts, which protocol buffers merge.
    Parts all(const Parts& message, int field) {
        Parts values;
        for (const auto part : message) {
            Message(part).each(field, [&](std::string_view value) {
                count_entries(1);
                values.push_back(value);
            });
        }
        return values;
    }

    OnnxGraph graph(const Parts& proto, int depth) {
        if (depth > max_graph_nesting) {
            throw InputError("its graphs are nested more than {} deep", max_graph_nesting);
        }
        OnnxGraph graph;
        Names given;
        for (const auto each : all(proto, graph_weights)) {
            const auto weight = tensor(each);
            given.insert(weight.name());
            graph.weights.insert_or_assign(weight.name(), weight);
        }
        for (const auto each : all(proto, sparse_weights)) {
            given.insert(tensor(Message(each).text(sparse_values)).name());
        }
        for (const auto each : all(proto, graph_inputs))
            given.insert(Message(each).text(value_name));
        for (const auto each : all(proto, graph_outputs)) {
            graph.outputs.push_back(Message(each).text(value_name));
        }
        for (const auto each : all(proto, graph_nodes)) graph.nodes.push_back(node(each, depth));
        sort_nodes(graph, given);
        return graph;
    }

private:
    void count_entries(std::size_t count) {
        entries_ += count;
        if (entries_ > max_file_entries) {
            throw InputError("it has more than {} nodes, names, attributes and tensors",
                             max_file_entries);
        }
    }

    OnnxTensor tensor(std::string_view proto) {
        OnnxTensor tensor{Message(proto)};
        if (!tensor.outside_file().empty()) weight_files_.emplace(tensor.outside_file());
        return tensor;
    }

    OnnxNode node(std::string_view bytes, int depth) {
        const Message proto(bytes);
        OnnxNode node{.type = proto.text(node_type),
                      .domain = plain_domain(proto.text(node_domain)),
                      .name = proto.text(node_name),
                      .inputs = all({bytes}, node_inputs),
                      .outputs = all({bytes}, node_outputs)};
        node.reads = node.inputs;
        std::erase(node.reads, "");
        for (const auto each : all({bytes}, node_attributes)) {
            auto& attribute = node.attributes.emplace_back();
            attribute.proto = Message(each);
            attribute.name = attribute.proto.text(attribute_name);
            if (const auto value = attribute.proto.bytes(attribute_tensor)) {
                attribute.tensor = std::make_shared<OnnxTensor>(tensor(*value));
            }
            if (const auto value = attribute.proto.bytes(attribute_graph)) {
                attribute.graph = std::make_shared<OnnxGraph>(graph({*value}, depth + 1));
                const auto& outer = attribute.graph->outer_names;
                count_entries(outer.size());
                node.reads.insert(node.reads.end(), outer.begin(), outer.end());
            }
        }
        return node;
    }

    std::set<std::string>& weight_files_;
    std::size_t entries_ = 0;
};

} // namespace

std::string OnnxNode::description() const {
    // Each of the node's primitives holds a copy of this.
    constexpr std::size_t longest = 200;
    const auto known_as = name.empty() && !outputs.empty() ? outputs.front() : name;
    return formatted("{} '{}'", type.substr(0, longest), known_as.substr(0, longest));
}

OnnxFile::OnnxFile(fs::path file, std::shared_ptr<const std::string> bytes)
    : bytes_(std::move(bytes)), info_{.file = std::move(file)} {
    try {
        read();
    } catch (const InputError& error) {
        throw InputError("{}: is not an ONNX model that can be loaded: {}", info_.file.string(),
                         std::string_view(error.what()));
    }
}

void OnnxFile::read() {
    if (bytes_->starts_with("version https://git-lfs")) {
        throw InputError("it is a Git LFS pointer. Fetch the model itself with `git lfs pull`");
    }
    if (bytes_->size() > max_file_bytes) {
        throw InputError("it is 2 GB or larger. Export it with its weights in an outside file");
    }
    Reader reader(weight_files_);
    const Parts model{*bytes_};
    for (const auto each : reader.all(model, model_metadata)) {
        const Message entry(each);
        info_.metadata[std::string(entry.text(entry_key))] = entry.text(entry_value);
    }
    for (const auto each : reader.all(model, model_opsets)) {
        const Message opset(each);
        if (!plain_domain(opset.text(opset_domain)).empty()) continue;
        opset_ = opset.integer(opset_version).value_or(0);
    }
    const auto proto = reader.all(model, model_graph);
    graph_ = reader.graph(proto, 0);
    if (graph_.outputs.empty()) throw InputError("it has no output");
    if (!graph_.outer_names.empty()) {
        throw InputError("nothing defines the tensor '{}'", *graph_.outer_names.begin());
    }
    for (const auto each : reader.all(proto, graph_inputs)) {
        // Old exporters list the weights as inputs too.
        if (graph_.weights.contains(Message(each).text(value_name))) continue;
        info_.inputs.push_back(read_declaration(Message(each)));
    }
    for (const auto each : reader.all(proto, graph_outputs)) {
        info_.outputs.push_back(read_declaration(Message(each)));
    }
}

std::string with_outputs(const OnnxFile& file, std::span<const std::string> tensors) {
    Names outputs(file.graph().outputs.begin(), file.graph().outputs.end());
    std::string graph;
    for (const auto& name : tensors) {
        if (!outputs.insert(name).second) continue;
        graph += encoded_field(graph_outputs, encoded_field(value_name, name));
    }
    // A reader of protocol buffers merges this second graph into the first.
    return file.bytes() + encoded_field(model_graph, graph);
}

} // namespace kernhost::graph
