// How a node is simplified as it is added. builder_shapes.cpp has the helpers that work out shapes.

#include "inference/graph/builder.hpp"

#include "inference/graph/fold.hpp"
#include "inference/graph/limits.hpp"

#include <algorithm>

namespace kernhost::graph {
namespace {

/// The right operand with which the function gives its left one back.
std::optional<std::int64_t> neutral_operand(const Node& node) {
    if (node.applies(Function::add) || node.applies(Function::subtract)) return 0;
    if (node.applies(Function::multiply) || node.applies(Function::divide)) return 1;
    return std::nullopt;
}

/// Whether the elements keep their order, because only axes of size 1 move.
bool keeps_order(const Transpose& transpose, const Shape& input) {
    auto axes = transpose.axes;
    std::erase_if(axes, [&](std::size_t axis) { return input[axis] == 1; });
    return std::ranges::is_sorted(axes);
}

} // namespace

void require_possible(const Shape& shape) {
    if (is_within_limits(shape)) return;
    if (std::ranges::min(shape) < 0) throw InputError("a tensor would have a negative size");
    if (shape.size() > max_rank)
        throw Unsupported("a tensor would have more than {} axes", max_rank);
    throw Unsupported("a tensor of {} is past the limit of {} elements", shape_text(shape),
                      max_elements);
}

NodeId Builder::add(Primitive primitive, std::vector<NodeId> inputs, Shape shape, DType dtype) {
    return add(Node{std::move(primitive), std::move(inputs), std::move(shape), dtype});
}

NodeId Builder::add(Node node) {
    require_possible(node.shape);
    if (node.count() == 0) {
        node.primitive = Constant{std::make_shared<std::vector<std::byte>>()};
        node.inputs.clear();
        return append(std::move(node));
    }
    if (node.is<Concat>())
        std::erase_if(node.inputs, [&](NodeId id) { return nodes_[id].count() == 0; });
    merge_with_input(node);
    if (const auto same = repeated_input(node)) {
        name(*same, node.tensor);
        return *same;
    }
    const bool folds = is_foldable(node);
    const auto keeps_iotas = node.is<Take>() && !folds;
    for (auto& input : std::span(node.inputs).first(keeps_iotas ? 1 : node.inputs.size())) {
        input = without_iota(input);
    }
    if (folds) {
        std::vector<const Node*> inputs;
        inputs.reserve(node.inputs.size());
        for (const auto input : node.inputs) inputs.push_back(&nodes_[input]);
        spend(folding_cost(node, inputs));
        node.primitive = folded(node, inputs);
        node.inputs.clear();
    }
    return append(std::move(node));
}

bool Builder::is_foldable(const Node& node) const {
    return !node.inputs.empty() && std::ranges::all_of(node.inputs, [&](NodeId id) {
        return nodes_[id].is<Constant, Iota>();
    });
}

void Builder::merge_with_input(Node& node) const {
    if (node.inputs.empty()) return;
    const auto& first = nodes_[node.inputs[0]];
    if (node.is<Transpose>() && first.is<Transpose>()) {
        for (auto& axis : std::get<Transpose>(node.primitive).axes) {
            axis = first.as<Transpose>()->axes[axis];
        }
        node.inputs = first.inputs;
    }
    if (node.is<Transpose>() && keeps_order(*node.as<Transpose>(), nodes_[node.inputs[0]].shape)) {
        node.primitive = Reshape{};
    }
    if (node.is<Reshape>() && nodes_[node.inputs[0]].is<Reshape>() &&
        nodes_[node.inputs[0]].shape != node.shape) {
        node.inputs = nodes_[node.inputs[0]].inputs;
    }
    for (const auto side : {0, 1}) {
        if (!node.applies(Function::multiply)) break;
        const auto& gate = nodes_[node.inputs[side]];
        if (gate.applies(Function::sigmoid) && gate.inputs[0] == node.inputs[1 - side]) {
            node.primitive = Pointwise{Function::silu};
            node.inputs = gate.inputs;
        }
    }
}

bool Builder::is_filled_with(NodeId id, std::int64_t value) {
    const auto& node = nodes_[id];
    if (!node.is<Constant>()) return false;
    const auto is_filled = [&]<class Element>(std::span<const Element> elements) {
        const auto other = std::ranges::find_if(
            elements, [&](Element each) { return each != static_cast<Element>(value); });
        spend(other - elements.begin());
        return other == elements.end();
    };
    if (node.dtype == dtypes::float32) return is_filled(node.as<Constant>()->as<float>());
    return node.dtype == int64 && is_filled(node.as<Constant>()->as<std::int64_t>());
}

std::optional<NodeId> Builder::repeated_input(const Node& node) {
    const auto is_alike = [&](std::size_t input) {
        const auto& other = nodes_[node.inputs[input]];
        return other.shape == node.shape && other.dtype == node.dtype;
    };
    if (const auto neutral = neutral_operand(node)) {
        if (is_alike(0) && is_filled_with(node.inputs[1], *neutral)) return node.inputs[0];
        const bool commutes = node.applies(Function::add) || node.applies(Function::multiply);
        if (commutes && is_alike(1) && is_filled_with(node.inputs[0], *neutral)) {
            return node.inputs[1];
        }
    }
    const auto is_forward = [](std::int64_t step) { return step > 0; };
    const bool only_resizes =
        node.is<Reshape, Expand, Concat, Pad>() || node.applies(Function::cast) ||
        (node.is<Slice>() && std::ranges::all_of(node.as<Slice>()->steps, is_forward));
    if (only_resizes && is_alike(0)) return node.inputs[0];
    return std::nullopt;
}

NodeId Builder::without_iota(NodeId id) {
    if (!nodes_[id].is<Iota>()) return id;
    auto node = nodes_[id];
    spend(folding_cost(node, {}));
    node.primitive = folded(node, {});
    return append(std::move(node));
}

NodeId Builder::append(Node node) {
    if (nodes_.size() == max_primitives) {
        throw Unsupported("the model needs more than {} primitive operations", max_primitives);
    }
    if (node.origin.empty()) node.origin = origin;
    for (const auto input : node.inputs) is_read_[input] = true;
    nodes_.push_back(std::move(node));
    is_read_.push_back(false);
    return nodes_.size() - 1;
}

Graph Builder::finish(std::vector<NodeId> outputs) && {
    for (auto& output : outputs) output = without_iota(output);
    return pruned({{std::move_iterator(nodes_.begin()), std::move_iterator(nodes_.end())},
                   std::move(outputs)});
}

void Builder::name(NodeId id, std::string_view tensor) {
    if (nodes_[id].tensor.empty()) nodes_[id].tensor = tensor;
}

void Builder::release(NodeId id) {
    auto* constant = std::get_if<Constant>(&nodes_[id].primitive);
    if (constant != nullptr && !is_read_[id]) constant->bytes.reset();
}

void Builder::spend(std::uint64_t cost) {
    if (cost > allowance_) {
        throw Unsupported("working out the model's constants would cost more than the limit of {} "
                          "MB and {} times the size of its files",
                          least_folding >> 20, folding_per_byte);
    }
    allowance_ -= cost;
}

} // namespace kernhost::graph
