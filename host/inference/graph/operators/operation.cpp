#include "inference/graph/operators/operation.hpp"

#include "inference/graph/elements.hpp"
#include "inference/graph/limits.hpp"

#include <algorithm>
#include <bit>

namespace kernhost::graph {
namespace {

// From AttributeProto in onnx.proto. The field that holds a value has its type's number plus 1.
enum AttributeType : std::uint8_t {
    one_real = 1,
    one_integer = 2,
    one_text = 3,
    one_tensor = 4,
    one_graph = 5,
    many_reals = 6,
    many_integers = 7,
};
constexpr int type_field = 20;

std::vector<float> reals_in(Message proto, AttributeType type) {
    std::vector<float> values;
    proto.each_number(type + 1, Message::Encoding::fixed32, [&](std::uint64_t bits) {
        values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    });
    return values;
}

} // namespace

bool Operation::has_input(std::size_t index) const {
    return index < inputs.size() && inputs[index];
}

Term Operation::input(std::size_t index) const {
    if (!has_input(index)) throw InputError("its input {} is missing", index + 1);
    return *inputs[index];
}

Term Operation::floats(std::size_t index, std::size_t least_rank) const {
    const auto term = input(index);
    if (term.dtype() != dtypes::float32) {
        throw Unsupported("its input {} is {}, and only floats are implemented", index + 1,
                          term.dtype().name());
    }
    if (term.rank() < least_rank) {
        throw InputError("its input {} has the shape {}, and needs at least {} axes", index + 1,
                         shape_text(term.shape()), least_rank);
    }
    return term;
}

Terms Operation::all_inputs() const {
    Terms all{input(0)};
    while (all.size() < inputs.size()) all.push_back(input(all.size()));
    return all;
}

const Node& Operation::constant(std::size_t index) const {
    const auto term = input(index);
    if (!term.is_constant()) {
        throw Unsupported("its input '{}' depends on the values that the model is given, and must "
                          "be constant",
                          node.inputs[index]);
    }
    builder.spend(term.count() * int64.size);
    return term.node();
}

double Operation::constant_number(std::size_t index) const {
    const auto& value = constant(index);
    if (value.count() != 1) throw InputError("its input {} must be one number", index + 1);
    double number = 0;
    if (value.is<Constant>()) load(value, {}, 1, &number);
    return number;
}

bool Operation::has(std::string_view name) const {
    return std::ranges::count(node.attributes, name, &OnnxAttribute::name) > 0;
}

const OnnxAttribute* Operation::find(std::string_view name) {
    const auto found = std::ranges::find(node.attributes, name, &OnnxAttribute::name);
    if (found == node.attributes.end()) return nullptr;
    understood_.insert(found->name);
    return &*found;
}

const OnnxAttribute* Operation::typed(std::string_view name, int type, bool is_optional) {
    const auto* attribute = find(name);
    if (attribute == nullptr && !is_optional)
        throw InputError("its attribute '{}' is missing", name);
    if (attribute != nullptr &&
        (attribute->proto.integer(type_field).value_or(type) != type ||
         (type == one_tensor && !attribute->tensor) || (type == one_graph && !attribute->graph))) {
        throw InputError("its attribute '{}' has the wrong type", name);
    }
    return attribute;
}

std::int64_t Operation::integer(std::string_view name, std::optional<std::int64_t> usual) {
    const auto* attribute = typed(name, one_integer, usual.has_value());
    return attribute ? attribute->proto.integer(one_integer + 1).value_or(0) : *usual;
}

float Operation::real(std::string_view name, std::optional<float> usual) {
    const auto* attribute = typed(name, one_real, usual.has_value());
    if (!attribute) return *usual;
    const auto values = reals_in(attribute->proto, one_real);
    return values.empty() ? 0 : values.back();
}

Shape Operation::integers(std::string_view name, Shape usual) {
    if (const auto* attribute = typed(name, many_integers, true)) {
        usual.clear();
        attribute->proto.each_number(many_integers + 1, Message::Encoding::varint,
                                     [&](std::uint64_t bits) { usual.push_back(bits); });
    }
    return usual;
}

std::vector<float> Operation::reals(std::string_view name) {
    return reals_in(typed(name, many_reals, false)->proto, many_reals);
}

Term Operation::tensor(std::string_view name) {
    return load_(*typed(name, one_tensor, false)->tensor);
}

const OnnxGraph& Operation::graph(std::string_view name) {
    return *typed(name, one_graph, false)->graph;
}

std::string_view Operation::choice(std::string_view name,
                                   std::initializer_list<std::string_view> known) {
    const auto* attribute = typed(name, one_text, true);
    const auto value = attribute ? attribute->proto.text(one_text + 1) : *known.begin();
    if (std::ranges::count(known, value) == 0) {
        throw Unsupported("the {} '{}' is not implemented", name, value);
    }
    return value;
}

std::size_t Operation::axis(std::size_t rank, std::optional<std::int64_t> usual) {
    return axis_from(integer("axis", usual), rank);
}

std::optional<Shape> Operation::list(std::string_view name, std::size_t index, std::int64_t since) {
    if (opset < since && has(name)) return integers(name);
    if (opset >= since && has_input(index)) return integers_of(constant(index));
    return std::nullopt;
}

void Operation::require_all_understood() const {
    for (const auto& attribute : node.attributes) {
        if (!understood_.contains(attribute.name)) {
            throw Unsupported("the attribute '{}' is not implemented", attribute.name);
        }
    }
}

std::size_t axis_from(std::int64_t axis, std::size_t rank) {
    const auto count = static_cast<std::int64_t>(rank);
    if (axis < -count || axis >= count) {
        throw InputError("it names axis {} of a tensor that has {}", axis, rank);
    }
    return axis < 0 ? axis + count : axis;
}

std::vector<bool> named_axes(const Shape& axes, std::size_t rank) {
    std::vector<bool> named(rank);
    for (const auto axis : axes) {
        if (named[axis_from(axis, rank)]) throw InputError("it names axis {} twice", axis);
        named[axis_from(axis, rank)] = true;
    }
    return named;
}

void require_sizes(const Shape& numbers, std::size_t count, std::int64_t least,
                   std::string_view what) {
    const auto fits = [&](std::int64_t number) {
        return number >= least && number <= max_elements;
    };
    if (numbers.size() != count || !std::ranges::all_of(numbers, fits)) {
        throw InputError("its {} must be {} from {} to {}", what, counted(count, "number"), least,
                         max_elements);
    }
}

DType inner_dtype(std::int64_t code) {
    const auto dtype = dtype_of_code(code);
    if (!dtype) throw Unsupported("ONNX's element type {} is not implemented", code);
    return inner_dtype(*dtype);
}

} // namespace kernhost::graph
