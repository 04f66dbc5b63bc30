#include "inference/engine/code/kernel_text.hpp"
#include "inference/engine/code/scalars.hpp"
#include "inference/engine/code/views.hpp"

#include <algorithm>
#include <numeric>

namespace kernhost::engine {
namespace {

using graph::Reduction;

/// Beyond these, a row's keys or flags do not fit shared memory, or sorting it takes too long.
constexpr std::int64_t most_selected = 1024;
constexpr std::int64_t longest_sorted_row = 262'144;

/// The axis of a short Concat at the end of the node's work. A thread that makes all of it knows
/// which piece each element is from, and computes no others.
std::optional<std::size_t> short_joined_axis(const Layout& layout, NodeId id) {
    const auto& node = layout.graph[id];
    if (const auto* concat = node.as<graph::Concat>()) {
        return node.shape[concat->axis] <= 4 ? std::optional(concat->axis) : std::nullopt;
    }
    if (!node.is<graph::Pointwise>() || layout.homes[node.inputs[0]]) return std::nullopt;
    return short_joined_axis(layout, node.inputs[0]);
}

/// How many elements along each axis one thread makes.
Shape thread_share(const Layout& layout, const Step& step) {
    const auto& to = step.destination;
    const auto cost = layout.fusion.costs[step.result];
    Shape share(to.padded.size(), 1);
    const auto axes = to.axes_by_speed();
    if (axes.empty()) return share;
    const bool is_worth_vectors =
        to.dtype == dtypes::float16 ? cost <= 250 : cost <= 40 && is_float(to.dtype);
    if (is_worth_vectors && to.strides[axes[0]] == 1) {
        share[axes[0]] = std::gcd<std::int64_t>(16 / to.dtype.size, to.padded[axes[0]]);
    } else if (const auto axis = short_joined_axis(layout, step.result)) {
        share[*axis] = to.padded[*axis];
    }
    return share;
}

KernelCode elementwise_kernel(const Layout& layout, const Step& step) {
    KernelText text(layout, step);
    auto body = text.body();
    const auto& node = layout.graph[step.result];
    const auto& to = step.destination;
    const auto share = thread_share(layout, step);
    const auto items = graph::element_count(to.padded) / graph::element_count(share);

    auto axes = to.axes_by_speed();
    std::ranges::reverse(axes);
    Shape counts;
    for (const auto axis : axes) counts.push_back(to.padded[axis] / share[axis]);
    const auto parts = body.indexer.unflattened(body.indexer.variable("item", items), counts);

    std::vector<Lane> lanes(graph::element_count(share));
    for (std::int64_t number = 0; auto& lane : lanes) {
        lane.position = body.indexer.unflattened(number++, share);
        Condition is_real;
        for (std::size_t place = 0; place < axes.size(); ++place) {
            auto& index = lane.position[axes[place]];
            index = index + parts[place] * share[axes[place]];
            is_real = is_real & body.indexer.below(index, node.shape[axes[place]]);
        }
        lane.value = body.code.define(
            value_type(node.dtype),
            formatted("{} ? {} : 0", is_real.text(), body.result(lane.position, is_real)));
    }
    body.memory.store(to, lanes);
    text.add_function("void", "compute", "engine::Faults& faults, int item", body);
    text.add_sizes({{"ITEMS", items}});
    const std::int64_t threads = items < 16384 ? 64 : 128;
    return std::move(text).finish("elementwise.cuh", "elementwise", divided_up(items, threads),
                                  threads);
}

/// Stores the result where the layer has this value, and any zeros that follow it as padding.
void store_result(Evaluator& body, const Layout& layout, const Step& step, const Position& position,
                  const std::string& of_layer) {
    const auto& shape = layout.graph[step.result].shape;
    std::vector<Lane> lanes{{position, {}, body.result(position, {}, of_layer)}};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        for (auto index = shape[axis]; index < step.destination.padded[axis]; ++index) {
            const auto is_last = body.indexer.at_least(position[axis], shape[axis] - 1);
            lanes.emplace_back(position, is_last, "0.f").position[axis] = index;
        }
    }
    body.memory.store(step.destination, lanes);
}

/// A position whose leading axes are numbered by one variable, and the rest by one each.
Position position_in(Evaluator& body, const Shape& shape, const std::string& leading,
                     std::initializer_list<std::string> others) {
    const Shape front(shape.begin(), shape.end() - std::ssize(others));
    auto position = body.indexer.unflattened(
        body.indexer.variable(leading, graph::element_count(front)), front);
    for (const auto& name : others) {
        position.push_back(body.indexer.variable(name, shape[position.size()]));
    }
    return position;
}

KernelCode product_kernel(const Layout& layout, const Step& step) {
    KernelText text(layout, step);
    const auto& node = layout.graph[step.layer];
    const auto rank = node.shape.size();
    const auto rows = node.shape[rank - 2], columns = node.shape[rank - 1];
    for (std::size_t side = 0; side < 2; ++side) {
        auto body = text.body();
        const auto& own = layout.graph[node.inputs[side]].shape;
        auto shape = node.shape;
        std::ranges::copy(std::span(own).last(2), shape.end() - 2);
        const auto position = broadcast(position_in(body, shape, "matrix", {"y", "x"}), own);
        body.code.add(formatted("return {};", body.value(node.inputs[side], position)));
        text.add_function("float", side == 0 ? "left" : "right", "int matrix, int y, int x", body);
    }
    auto body = text.body();
    store_result(body, layout, step, position_in(body, node.shape, "matrix", {"y", "x"}), "sum");
    text.add_function("void", "finish",
                      "engine::Faults& faults, int matrix, int y, int x, float sum", body);

    const auto tiles = [&](std::int64_t each) {
        return node.count() / (rows * columns) * divided_up(rows, 16 * each) *
               divided_up(columns, 16 * each);
    };
    const std::int64_t each = tiles(4) >= 128 ? 4 : tiles(2) >= 64 ? 2 : 1;
    text.add_sizes({{"M", rows},
                    {"N", columns},
                    {"K", layout.graph[node.inputs[0]].shape.back()},
                    {"EACH", each},
                    {"LEFT_ALONG_K", layout.adjacent_axis(node.inputs[0]) != rank - 2},
                    {"RIGHT_ALONG_K", layout.adjacent_axis(node.inputs[1]) == rank - 2}});
    return std::move(text).finish("product.cuh", "product", tiles(each), 256);
}

KernelCode reduce_kernel(const Layout& layout, const Step& step) {
    constexpr std::int64_t threads = 256;
    KernelText text(layout, step);
    const auto& node = layout.graph[step.layer];
    const auto& input = layout.graph[node.inputs[0]];
    const auto [reduction, axis] = *node.as<graph::Reduce>();
    const auto length = input.shape[axis];
    const bool gives_position = reduction == Reduction::arg_min || reduction == Reduction::arg_max;
    const auto combined =
        gives_position
            ? formatted("b.value {} a.value || (b.value == a.value && b.position < a.position) ? b "
                        ": a",
                        reduction == Reduction::arg_max ? '>' : '<')
            : formatted("Partial{{Value({}), 0}}",
                        combination_text(reduction, input.dtype, "a.value", "b.value"));
    text.add_member(formatted("typedef {} Value;", value_type(input.dtype)));
    text.add_member("typedef engine::Found<Value> Partial;");
    text.add_member(formatted(
        "static ENGINE_INLINE Partial combined(Partial a, Partial b) {{ return {}; }}", combined));

    auto element = text.body();
    auto position = position_in(element, node.shape, "result", {});
    position[axis] = element.indexer.variable("position", length);
    element.code.add(formatted("return {};", element.value(node.inputs[0], position)));
    text.add_function("Value", "element", "int result, int position", element);

    auto finish = text.body();
    const auto whole = finish.code.define(value_type(node.dtype),
                                          gives_position ? "whole.position" : "whole.value");
    store_result(finish, layout, step, position_in(finish, node.shape, "result", {}), whole);
    text.add_function("void", "finish", "engine::Faults& faults, int result, Partial whole",
                      finish);

    const bool along_axis = layout.adjacent_axis(node.inputs[0]).value_or(axis) == axis;
    const auto team = std::min<std::int64_t>(std::bit_floor<std::uint64_t>(length / 8),
                                             along_axis || node.count() < 8 ? threads : 32);
    text.add_sizes({{"RESULTS", node.count()},
                    {"LENGTH", length},
                    {"TEAM", team},
                    {"ALONG_AXIS", along_axis}});
    return std::move(text).finish("reduce.cuh", "reduce", divided_up(node.count(), threads / team),
                                  threads);
}

/// For the layers that give a list of positions for each row.
void add_store_of_positions(KernelText& text, const Layout& layout, const Step& step) {
    auto body = text.body();
    const auto position = position_in(body, layout.graph[step.layer].shape, "row", {"place"});
    body.memory.store(step.destination, std::array{Lane{position, {}, "chosen"}});
    text.add_function("void", "store", "int row, int place, int chosen", body);
}

void require_sortable(const Node& node, std::int64_t length) {
    if (length <= longest_sorted_row) return;
    throw graph::Unsupported("{} sorts {} values, and the most is {}", node.origin, length,
                             longest_sorted_row);
}

KernelCode top_k_kernel(const Layout& layout, const Step& step) {
    KernelText text(layout, step);
    const auto& node = layout.graph[step.layer];
    const auto& input = layout.graph[node.inputs[0]].shape;
    const auto length = input.back(), wanted = node.shape.back(), rows = node.count() / wanted;
    auto body = text.body();
    const auto position = position_in(body, input, "row", {"position"});
    body.code.add(formatted("return {};", body.value(node.inputs[0], position)));
    text.add_function("float", "element", "int row, int position", body);
    add_store_of_positions(text, layout, step);
    text.add_sizes({{"LENGTH", length}, {"WANTED", wanted}});
    if (wanted <= most_selected) {
        return std::move(text).finish("top_k.cuh", "select_top", rows, length > 2048 ? 1024 : 256);
    }
    require_sortable(node, length);
    return std::move(text).finish("top_k.cuh", "rank_all", rows * divided_up(length, 128), 128);
}

KernelCode suppress_kernel(const Layout& layout, const Step& step) {
    KernelText text(layout, step);
    const auto& node = layout.graph[step.layer];
    const auto& boxes = layout.graph[node.inputs[1]].shape;
    require_sortable(node, boxes.back());

    auto box = text.body();
    auto position = position_in(box, boxes, "row", {"box"});
    position.emplace_back();
    std::vector<std::string> corners;
    for (; position.back().constant < 4; ++position.back().constant) {
        corners.push_back(box.value(node.inputs[0], position));
    }
    box.code.add(formatted("return make_float4({});", joined(corners)));
    text.add_function("float4", "box", "int row, int box", box);

    auto flag = text.body();
    const auto takes_part = flag.value(node.inputs[1], position_in(flag, boxes, "row", {"box"}));
    flag.code.add(formatted("return {};", takes_part));
    text.add_function("bool", "takes_part", "int row, int box", flag);
    add_store_of_positions(text, layout, step);
    text.add_member(formatted("static ENGINE_INLINE float overlap() {{ return {}; }}",
                              literal(node.as<graph::Suppress>()->overlap, dtypes::float32)));
    text.add_sizes({{"BOXES", boxes.back()}, {"MOST", node.shape.back()}});
    return std::move(text).finish("suppress.cuh", "suppress", boxes.front(), 256);
}

KernelCode pools_kernel(const Layout& layout, const Step& step) {
    KernelText text(layout, step);
    const auto& levels = layout.graph[step.layer].inputs;
    const auto& first = layout.graph[levels[0]];
    const auto& shape = first.shape;
    const Shape quads{shape[0], shape[1] / 4, shape[2], shape[3]};
    const auto lanes_of = [&](Evaluator& body, const Index& level) {
        std::vector<Lane> lanes;
        auto position = position_in(body, quads, "quad", {"y", "x"});
        position[1] = position[1] * 4 + level * shape[1];
        for (const std::string_view part : {"own.x", "own.y", "own.z", "own.w"}) {
            lanes.push_back({position, {}, std::string(part)});
            ++position[1].constant;
        }
        return lanes;
    };
    auto pixel = text.body();
    std::vector<std::string> values;
    for (const auto& lane : lanes_of(pixel, 0))
        values.push_back(pixel.value(first.inputs[0], lane.position));
    pixel.code.add(formatted("return make_float4({});", joined(values)));
    text.add_function("float4", "pixel", "int quad, int y, int x", pixel);

    auto store = text.body();
    store.memory.store(step.destination,
                       lanes_of(store, store.indexer.variable("level", std::ssize(levels))));
    text.add_function("void", "store",
                      "engine::Faults& faults, int level, int quad, int y, int x, float4 own",
                      store);
    text.add_sizes({{"HEIGHT", shape[2]},
                    {"WIDTH", shape[3]},
                    {"LEVELS", std::ssize(levels)},
                    {"WIDENING", *radius_of_maximum(first, shape)}});
    return std::move(text).finish("pools.cuh", "pools", quads[0] * quads[1], shape[2] * shape[3]);
}

} // namespace

KernelCode plain_kernel(const Layout& layout, const Step& step) {
    switch (step.work) {
    case Work::product: return product_kernel(layout, step);
    case Work::reduce: return reduce_kernel(layout, step);
    case Work::top_k: return top_k_kernel(layout, step);
    case Work::suppress: return suppress_kernel(layout, step);
    case Work::pools: return pools_kernel(layout, step);
    default: return elementwise_kernel(layout, step);
    }
}

} // namespace kernhost::engine
