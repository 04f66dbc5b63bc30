#include "inference/engine/code/evaluator.hpp"

#include "inference/engine/code/scalars.hpp"
#include "inference/engine/code/views.hpp"

#include <algorithm>

namespace kernhost::engine {
namespace {

using graph::Reduction;

constexpr std::int64_t most_unrolled_terms = 49;

} // namespace

Evaluator::Evaluator(const Layout& layout, const Step& step, std::vector<std::size_t>& pointers)
    : memory(layout, pointers, code, indexer), layout_(layout), graph_(layout.graph), step_(step) {}

std::string Evaluator::result(const Position& position, const Condition& wanted,
                              const std::string& of_layer) {
    of_layer_ = of_layer;
    const bool computes = layout_.is_home(step_) && !wanted.never &&
                          (of_layer.empty() || step_.result != step_.layer);
    return computes ? computed(step_.result, position, wanted)
                    : value(step_.result, position, wanted);
}

std::string Evaluator::value(NodeId id, const Position& position, const Condition& wanted) {
    const auto& node = graph_[id];
    if (wanted.never) return literal(0, node.dtype);
    if (id == step_.layer && !of_layer_.empty()) return of_layer_;
    if (node.is<graph::Constant>()) {
        if (auto uniform = uniform_literal(node)) return std::move(*uniform);
    }
    if (const auto& home = layout_.homes[id]) return memory.load(*home, position, wanted);

    auto key = formatted("node {} if {} given {}", id, wanted.text(), of_layer_);
    for (const auto& index : position) key += ", " + indexer.text(index);
    if (auto known = code.recall(key)) return std::move(*known);
    auto name = computed(id, position, wanted);
    code.remember(std::move(key), name);
    return name;
}

std::string Evaluator::computed(NodeId id, const Position& position, const Condition& wanted) {
    const auto& node = graph_[id];
    if (is_view(graph_, id)) return viewed(id, position, wanted);
    if (node.is<graph::Take>()) return taken(node, position, wanted);
    if (node.is<graph::Reduce>()) return reduced(node, position, wanted);
    if (node.is<graph::Pool>()) return pooled(node, position, wanted);
    if (node.is<graph::Convolution>()) return convolved(node, position, wanted);
    const auto type = value_type(node.dtype);
    if (const auto* iota = node.as<graph::Iota>()) {
        return code.define(type, indexer.text(position[iota->axis]));
    }
    std::vector<std::string> arguments;
    arguments.reserve(node.inputs.size());
    for (const auto input : node.inputs) {
        arguments.push_back(value(input, broadcast(position, graph_[input].shape), wanted));
    }
    if (node.applies(graph::Function::divide) && is_float(node.dtype) &&
        graph_[node.inputs[0]].applies(graph::Function::exp) &&
        graph_[node.inputs[1]].is<graph::Reduce>()) {
        // All of a softmax's elements share one division.
        return code.define(type, arguments[0] + " * " + code.define(type, "1.f / " + arguments[1]));
    }
    const bool rough = step_.destination.dtype == dtypes::float16;
    return code.define(
        type, function_text(node.as<graph::Pointwise>()->function, node.dtype, arguments, rough));
}

std::string Evaluator::viewed(NodeId id, const Position& position, const Condition& wanted) {
    const auto& node = graph_[id];
    std::optional<std::string> chosen;
    if (const auto* pad = node.as<graph::Pad>()) chosen = literal(pad->value, node.dtype);
    for (const auto& [input, place, applies] : sources_of(graph_, id, position, indexer)) {
        const auto own = value(input, place, wanted & applies);
        chosen = !chosen || applies.always()
                     ? own
                     : code.define(value_type(node.dtype),
                                   formatted("{} ? {} : {}", applies.text(), own, *chosen));
    }
    return chosen.value_or(literal(0, node.dtype));
}

std::string Evaluator::taken(const Node& node, const Position& position, const Condition& wanted) {
    const auto& data = graph_[node.inputs[0]];
    Position place;
    for (const auto input : std::span(node.inputs).subspan(1)) {
        const auto size = data.shape[place.size()];
        const auto own = broadcast(position, graph_[input].shape);
        const auto* iota = graph_[input].as<graph::Iota>();
        if (iota != nullptr && graph_[input].count() <= size) {
            place.push_back(own[iota->axis]);
        } else {
            const auto index =
                formatted("engine::clamped({}, {})", value(input, own, wanted), size);
            place.push_back(indexer.variable(code.define("int", index), size));
        }
    }
    return value(node.inputs[0], place, wanted);
}

std::string Evaluator::reduced(const Node& node, Position position, const Condition& wanted) {
    const auto [reduction, axis] = *node.as<graph::Reduce>();
    const auto& input = graph_[node.inputs[0]];
    const auto type = value_type(input.dtype);
    const bool gives_position = reduction == Reduction::arg_min || reduction == Reduction::arg_max;
    std::string so_far, found = "0";
    for (std::int64_t number = 0; number < input.shape[axis]; ++number) {
        position[axis] = number;
        const auto own = value(node.inputs[0], position, wanted);
        if (number == 0) {
            so_far = own;
        } else if (!gives_position) {
            so_far = code.define(type, combination_text(reduction, input.dtype, so_far, own));
        } else {
            const char order = reduction == Reduction::arg_max ? '>' : '<';
            const auto wins = code.define("bool", formatted("{} {} {}", own, order, so_far));
            so_far = code.define(type, formatted("{} ? {} : {}", wins, own, so_far));
            found = code.define("int", formatted("{} ? {} : {}", wins, number, found));
        }
    }
    return gives_position ? code.define(value_type(node.dtype), found) : so_far;
}

Condition Evaluator::move_to_tap(Position& position, const Node& node, const graph::Window& window,
                                 std::span<const Index> tap) {
    Condition inside;
    for (std::size_t axis = 0; axis < 2; ++axis) {
        auto& index = position[2 + axis];
        index = index * window.stride.at(axis) + tap[axis] * window.dilation.at(axis) +
                -window.padding.at(axis);
        inside = inside & indexer.within(index, graph_[node.inputs[0]].shape[2 + axis]);
    }
    return inside;
}

std::string Evaluator::pooled(const Node& node, const Position& position, const Condition& wanted) {
    const auto& pool = *node.as<graph::Pool>();
    const auto nothing = literal(
        pool.reduction == Reduction::max ? std::numeric_limits<float>::lowest() : 0, node.dtype);
    return accumulated(nothing, pool.window.taps(), [&](const auto& so_far, const Index& number) {
        auto place = position;
        const auto inside =
            move_to_tap(place, node, pool.window, indexer.unflattened(number, pool.window.size));
        const auto own = value(node.inputs[0], place, wanted & inside);
        return formatted("{} ? {} : {}", inside.text(),
                         combination_text(pool.reduction, node.dtype, so_far, own), so_far);
    });
}

std::string Evaluator::convolved(const Node& node, const Position& position,
                                 const Condition& wanted) {
    const auto& convolution = *node.as<graph::Convolution>();
    const auto& weights = graph_[node.inputs[1]];
    const auto& channel = position[1];
    const auto group = indexer.divided(channel, node.shape[1] / convolution.groups).first;
    const auto bias = value(node.inputs[2], {channel}, wanted);
    const auto terms = weights.count() / node.shape[1];
    return accumulated(bias, terms, [&](const auto& so_far, const Index& number) {
        const auto tap = indexer.unflattened(number, std::span(weights.shape).subspan(1));
        auto place = position;
        place[1] = group * weights.shape[1] + tap[0];
        const auto inside = move_to_tap(place, node, convolution.window, std::span(tap).subspan(1));
        const auto pixel = value(node.inputs[0], place, wanted & inside);
        const auto weight = value(node.inputs[1], {channel, tap[0], tap[1], tap[2]}, wanted);
        // A load gives zero where it is not wanted, but a literal does not.
        const bool is_load = layout_.fusion.stored[node.inputs[0]];
        return formatted("{} + ({} ? {} : 0.f) * {}", so_far, is_load ? "true" : inside.text(),
                         pixel, weight);
    });
}

std::string Evaluator::accumulated(std::string start, std::int64_t count,
                                   const Accumulate& accumulate) {
    if (count <= most_unrolled_terms) {
        for (std::int64_t number = 0; number < count; ++number) {
            start = code.define("float", accumulate(start, number));
        }
        return start;
    }
    auto total = code.new_name();
    const auto number = code.new_name();
    code.add(formatted("float {} = {};", total, start));
    code.open_scope(formatted("for (int {0} = 0; {0} < {1}; ++{0})", number, count));
    code.add(formatted("{} = {};", total, accumulate(total, indexer.variable(number, count))));
    code.close_scope();
    return total;
}

std::optional<std::string> Evaluator::address(NodeId id, std::span<const Position> positions,
                                              DType dtype) {
    if (const auto& home = layout_.homes[id]) {
        return home->dtype == dtype ? memory.address(*home, positions) : std::nullopt;
    }
    if (!is_view(graph_, id) || graph_[id].is<graph::Pad>()) return std::nullopt;

    const auto first = sources_of(graph_, id, positions.front(), indexer);
    std::vector<std::vector<Position>> places(first.size());
    for (const auto& position : positions) {
        const auto sources = sources_of(graph_, id, position, indexer);
        const auto is_alike = [](const Source& one, const Source& other) {
            return one.node == other.node && one.applies == other.applies;
        };
        if (!std::ranges::equal(sources, first, is_alike)) return std::nullopt;
        for (std::size_t piece = 0; piece < first.size(); ++piece) {
            places[piece].push_back(sources[piece].position);
        }
    }
    std::optional<std::string> chosen;
    for (std::size_t piece = 0; piece < first.size(); ++piece) {
        const auto own = address(first[piece].node, places[piece], dtype);
        if (!own) return std::nullopt;
        chosen =
            chosen ? formatted("({} ? {} : {})", first[piece].applies.text(), *own, *chosen) : *own;
    }
    return chosen;
}

} // namespace kernhost::engine
