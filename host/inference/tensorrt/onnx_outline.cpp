#include "inference/tensorrt/onnx_outline.hpp"

#include "core/error.hpp"

#include <algorithm>
#include <array>

namespace kernhost::tensorrt {
namespace {

/// The fields of one protocol buffer.
class Message {
public:
    explicit Message(std::string_view bytes) : rest_(bytes) {
        while (!rest_.empty()) {
            const auto key = varint();
            const auto number = key >> 3;
            switch (key & 7) {
            case 0: integers_[number] = static_cast<std::int64_t>(varint()); break;
            case 1: take(8); break;
            case 2: parts_[number].push_back(take(varint())); break;
            case 5: take(4); break;
            default: throw Error("it is in another format");
            }
        }
    }

    [[nodiscard]] std::vector<std::string_view> all(std::uint64_t number) const {
        const auto found = parts_.find(number);
        return found == parts_.end() ? std::vector<std::string_view>{} : found->second;
    }
    [[nodiscard]] std::string_view text(std::uint64_t number) const {
        const auto found = all(number);
        return found.empty() ? std::string_view{} : found.back();
    }
    [[nodiscard]] Message message(std::uint64_t number) const { return Message(text(number)); }
    [[nodiscard]] std::int64_t integer(std::uint64_t number) const {
        const auto found = integers_.find(number);
        return found == integers_.end() ? -1 : found->second;
    }

private:
    std::string_view take(std::uint64_t count) {
        if (count > rest_.size()) throw Error("it is cut short, or in another format");
        const auto taken = rest_.substr(0, count);
        rest_.remove_prefix(count);
        return taken;
    }

    std::uint64_t varint() {
        std::uint64_t value = 0;
        for (int shift = 0; shift < 64; shift += 7) {
            const auto byte = static_cast<std::uint8_t>(take(1).front());
            value |= std::uint64_t{byte & 0x7FU} << shift;
            if (byte < 0x80) return value;
        }
        throw Error("it is in another format");
    }

    std::string_view rest_;
    std::map<std::uint64_t, std::int64_t> integers_;
    std::map<std::uint64_t, std::vector<std::string_view>> parts_;
};

// Field numbers, from onnx.proto.
enum ModelField : std::uint8_t { model_graph = 7, model_metadata = 14 };
enum GraphField : std::uint8_t { nodes = 1, weights = 5, graph_inputs = 11, graph_outputs = 12 };
enum WeightField : std::uint8_t { weight_type = 2, weight_name = 8, weight_place = 13 };
enum ValueField : std::uint8_t { value_name = 1, value_type = 2 };
enum TypeField : std::uint8_t { tensor_type = 1, element_type = 1, tensor_shape = 2 };
enum ShapeField : std::uint8_t { axes = 1, axis_size = 1 };
enum EntryField : std::uint8_t { entry_key = 1, entry_value = 2 };
enum NodeField : std::uint8_t { node_operator = 4 };

constexpr std::int64_t half_code = 10;
/// The types that TensorRT takes and gives, by TensorProto.DataType.
constexpr std::array<std::pair<std::int64_t, DType>, 7> element_types{
    {{1, dtypes::float32},
     {2, dtypes::uint8},
     {3, {'i', 1}},
     {6, dtypes::int32},
     {7, {'i', 8}},
     {9, dtypes::boolean},
     {half_code, dtypes::float16}}};

TensorInfo read_tensor(const Message& value) {
    TensorInfo tensor{.name = std::string(value.text(value_name))};
    const auto type = value.message(value_type).message(tensor_type);
    const auto* known = std::ranges::find(element_types, type.integer(element_type),
                                          &std::pair<std::int64_t, DType>::first);
    if (known == element_types.end()) {
        throw Error("'{}' is not a tensor of numbers of a type that TensorRT has", tensor.name);
    }
    tensor.dtype = known->second;
    for (const auto axis : type.message(tensor_shape).all(axes)) {
        tensor.shape.push_back(std::max<std::int64_t>(Message(axis).integer(axis_size), -1));
    }
    if (tensor.shape.size() > max_dimensions) throw Error("'{}' has too many axes", tensor.name);
    return tensor;
}

} // namespace

OnnxOutline::OnnxOutline(std::string_view bytes) {
    const Message model(bytes);
    for (const auto each : model.all(model_metadata)) {
        const Message entry(each);
        info.metadata[std::string(entry.text(entry_key))] = entry.text(entry_value);
    }
    const auto graph = model.message(model_graph);
    std::set<std::string_view> weight_names;
    for (const auto each : graph.all(weights)) {
        const Message weight(each);
        weight_names.insert(weight.text(weight_name));
        has_half_precision |= weight.integer(weight_type) == half_code;
        for (const auto place : weight.all(weight_place)) {
            const Message entry(place);
            if (entry.text(entry_key) == "location") weight_files.emplace(entry.text(entry_value));
        }
    }
    for (const auto each : graph.all(graph_inputs)) {
        const Message value(each);
        // Old exporters list the weights as inputs too.
        if (weight_names.contains(value.text(value_name))) continue;
        info.inputs.push_back(read_tensor(value));
        has_half_precision |= info.inputs.back().dtype == dtypes::float16;
    }
    for (const auto each : graph.all(graph_outputs)) {
        info.outputs.push_back(read_tensor(Message(each)));
    }
    if (info.outputs.empty()) throw Error("it has no output");
    is_quantised = std::ranges::any_of(graph.all(nodes), [](std::string_view node) {
        const auto name = Message(node).text(node_operator);
        return name == "QuantizeLinear" || name == "DequantizeLinear";
    });
}

} // namespace kernhost::tensorrt
