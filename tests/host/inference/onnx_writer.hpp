#pragma once

#include "inference/graph/wire.hpp"

// Writes ONNX files. Each function gives whole fields, which are put together with `+`.

namespace kernhost::testing::onnx {

using graph::encoded_field;
using Integers = std::vector<std::int64_t>;
using Names = std::vector<std::string>;

/// TensorProto.DataType.
enum Type : std::uint8_t { float32 = 1, int8 = 3, int64 = 7, text = 8, boolean = 9, float16 = 10 };

inline std::string number(int field, std::int64_t value) {
    std::string bytes;
    for (auto bits : {static_cast<std::uint64_t>(field) << 3, static_cast<std::uint64_t>(value)}) {
        for (; bits >= 0x80; bits >>= 7) bytes += static_cast<char>(bits | 0x80);
        bytes += static_cast<char>(bits);
    }
    return bytes;
}

inline std::string numbers(int field, const Integers& values) {
    std::string bytes;
    for (const auto value : values) bytes += number(field, value);
    return bytes;
}

template <class Element> std::string raw(const std::vector<Element>& values) {
    const auto* first = reinterpret_cast<const char*>(values.data());
    return encoded_field(9, std::string(first, first + values.size() * sizeof(Element)));
}

inline std::string outside(const std::string& file, const std::string& offset = "0") {
    const auto entry = [](const std::string& key, const std::string& value) {
        return encoded_field(13, encoded_field(1, key) + encoded_field(2, value));
    };
    return number(14, 1) + entry("location", file) + entry("offset", offset);
}

/// `elements` comes from raw() or outside().
inline std::string weight(const std::string& name, Type type, const Integers& shape,
                          const std::string& elements) {
    return encoded_field(5,
                         numbers(1, shape) + number(2, type) + encoded_field(8, name) + elements);
}

inline std::string floats(const std::string& name, const Integers& shape,
                          const std::vector<float>& values) {
    return weight(name, float32, shape, raw(values));
}

inline std::string list(const std::string& name, const Integers& values) {
    return weight(name, int64, {std::ssize(values)}, raw(values));
}

/// A size of -1 is left free.
inline std::string declaration(const std::string& name, const Integers& shape, Type type) {
    std::string axes;
    for (const auto size : shape)
        axes += encoded_field(1, size < 0 ? encoded_field(2, "free") : number(1, size));
    return encoded_field(1, name) +
           encoded_field(2, encoded_field(1, number(1, type) + encoded_field(2, axes)));
}

inline std::string input(const std::string& name, const Integers& shape, Type type = float32) {
    return encoded_field(11, declaration(name, shape, type));
}

inline std::string output(const std::string& name, Type type = float32) {
    return encoded_field(12, declaration(name, {}, type));
}

inline std::string attribute(const std::string& name, int type, const std::string& value) {
    return encoded_field(5, encoded_field(1, name) + number(20, type) + value);
}

inline std::string with_integer(const std::string& name, std::int64_t value) {
    return attribute(name, 2, number(3, value));
}

inline std::string with_integers(const std::string& name, const Integers& values) {
    return attribute(name, 7, numbers(8, values));
}

inline std::string with_text(const std::string& name, const std::string& value) {
    return attribute(name, 3, encoded_field(4, value));
}

inline std::string with_graph(const std::string& name, const std::string& graph) {
    return attribute(name, 5, encoded_field(6, graph));
}

inline std::string node(const std::string& type, const Names& inputs, const Names& outputs,
                        const std::string& attributes = "") {
    std::string bytes;
    for (const auto& name : inputs) bytes += encoded_field(1, name);
    for (const auto& name : outputs) bytes += encoded_field(2, name);
    return encoded_field(1, bytes + encoded_field(4, type) + attributes);
}

inline std::string model(const std::string& graph, std::int64_t opset = 18) {
    return number(1, 8) + encoded_field(8, number(2, opset)) + encoded_field(7, graph);
}

/// The end of a detector that is exported with suppression. From "boxes" of (N, 4) and "scores" of
/// (N), it makes "y": the best three boxes that score over 0.25 and overlap no better one, then
/// zeros.
inline std::string suppression() {
    return floats("least", {}, {0.25F}) + floats("overlap", {1}, {0.5F}) + list("0", {0}) +
           list("1", {1}) + list("2", {2}) + list("3", {3}) + list("many", {1000}) +
           list("0 1", {0, 1}) + list("0 0", {0, 0}) +
           node("Greater", {"scores", "least"}, {"good"}) + node("NonZero", {"good"}, {"found"}) +
           node("Transpose", {"found"}, {"places"}) +
           node("GatherND", {"boxes", "places"}, {"good boxes"}) +
           node("GatherND", {"scores", "places"}, {"good scores"}) +
           node("Unsqueeze", {"good boxes", "0"}, {"b"}) +
           node("Unsqueeze", {"good scores", "0 1"}, {"s"}) +
           node("NonMaxSuppression", {"b", "s", "many", "overlap"}, {"table"}) +
           node("Gather", {"table", "2"}, {"column"}, with_integer("axis", 1)) +
           node("Squeeze", {"column", "1"}, {"kept"}) +
           node("Slice", {"kept", "0", "3"}, {"best"}) +
           node("Gather", {"good boxes", "best"}, {"rows"}) +
           node("Shape", {"rows"}, {"count"}, with_integer("end", 1)) +
           node("Sub", {"3", "count"}, {"missing"}) +
           node("Concat", {"0 0", "missing", "0"}, {"pads"}, with_integer("axis", 0)) +
           node("Pad", {"rows", "pads"}, {"y"});
}

} // namespace kernhost::testing::onnx
