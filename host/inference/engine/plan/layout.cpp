#include "inference/engine/plan/layout.hpp"

#include "inference/engine/plan/axes.hpp"
#include "inference/engine/plan/preferences.hpp"

#include <algorithm>

namespace kernhost::engine {
namespace {

constexpr std::int64_t vector_bytes = 16;
/// An output's pieces get a kernel each if they are this long, as a detector's levels are.
constexpr std::int64_t shortest_separate_piece = 64;
constexpr std::size_t most_separate_pieces = 8;
/// A block has all of them, and a sum this short is never cut into segments.
constexpr std::int64_t most_tail_channels = 128;

class Arranger {
public:
    Arranger(Layout& layout, const Target& target, Precision precision, const WideTensors& wide)
        : layout_(layout), graph_(layout.graph), fusion_(layout.fusion),
          preferences_(graph_, fusion_, target, precision, wide) {}

    void run() {
        std::vector<Storage> outputs;
        outputs.reserve(graph_.outputs.size());
        for (const auto id : graph_.outputs) {
            outputs.push_back(whole(id, Region::Kind::output, outputs.size()));
        }
        for (std::size_t number = 0; const auto id : graph_.outputs) place(id, outputs[number++]);
        for (NodeId id = 0; id < graph_.nodes.size(); ++id) {
            const auto& node = graph_[id];
            if (const auto* input = node.as<graph::Input>()) {
                layout_.homes[id] = whole(id, Region::Kind::input, input->number);
            } else if (node.is<graph::Constant>()) {
                layout_.homes[id] = arranged(id, Region::Kind::constant);
            } else if (fusion_.stored[id] && !layout_.homes[id]) {
                store(id, arranged(id, Region::Kind::scratch));
            }
        }
        // A copy of a tensor comes after the step that stores it.
        std::ranges::stable_sort(layout_.steps, {}, [&](const Step& step) {
            return std::pair(step.result, !layout_.is_home(step));
        });
    }

private:
    std::size_t add_region(Region::Kind kind, std::size_t number, std::size_t frame_bytes) {
        layout_.regions.push_back({kind, number, frame_bytes});
        return layout_.regions.size() - 1;
    }

    Storage whole(NodeId id, Region::Kind kind, std::size_t number) {
        const auto& node = graph_[id];
        return {.region = add_region(kind, number, node.count() * node.dtype.size),
                .dtype = node.dtype,
                .strides = row_major_strides(node.shape),
                .padded = node.shape};
    }

    Storage arranged(NodeId id, Region::Kind kind) {
        const auto& node = graph_[id];
        const bool is_scratch = kind == Region::Kind::scratch;
        Storage storage{.dtype = is_scratch ? preferences_.dtype(id) : node.dtype,
                        .padded = node.shape};
        const auto size = static_cast<std::int64_t>(storage.dtype.size);
        const auto fast = preferences_.fast_axis(id);
        if (fast && is_scratch && fast->holds_channels && is_float(node.dtype)) {
            storage.padded[fast->axis] = rounded_up(node.shape[fast->axis], vector_bytes / size);
        }
        auto others = storage.padded;
        const auto length = fast ? std::exchange(others[fast->axis], 1) : 1;
        storage.strides = row_major_strides(others);
        for (auto& stride : storage.strides) stride *= length;
        if (fast) storage.strides[fast->axis] = 1;

        const auto bytes = rounded_up(graph::element_count(storage.padded) * size, vector_bytes);
        storage.region = add_region(kind, id, is_scratch ? bytes : 0);
        return storage;
    }

    void store(NodeId id, const Storage& storage) {
        layout_.homes[id] = storage;
        const auto found = fusion_.layers_by_result.find(id);
        const auto layer = found != fusion_.layers_by_result.end() ? found->second : id;
        auto& step = layout_.steps.emplace_back(work_of(graph_, layer), layer, id, storage);
        if (step.work != Work::dense) return;
        step.math = preferences_.math(layer);
        step.weights = add_region(Region::Kind::weights, layer, 0);
        layout_.regions.back().math = step.math;
        add_region(Region::Kind::biases, layer, 0);
    }

    /// Whether the node only moves the elements of its inputs, for one reader.
    [[nodiscard]] bool only_arranges(NodeId id) const {
        const auto& node = graph_[id];
        return fusion_.users[id].size() <= 1 && !fusion_.stored[id] && is_view(graph_, id) &&
               !node.is<graph::Slice, graph::Expand, graph::Pad>();
    }

    [[nodiscard]] bool can_move(NodeId id) const {
        return fusion_.stored[id] && fusion_.users[id].size() == 1 && !layout_.homes[id];
    }

    [[nodiscard]] bool gains_from_pieces(NodeId id) const {
        if (!only_arranges(id)) return can_move(id);
        const auto& node = graph_[id];
        if (const auto* concat = node.as<graph::Concat>()) {
            if (node.inputs.size() > most_separate_pieces) return false;
            const auto is_long = [&](NodeId piece) {
                return graph_[piece].shape[concat->axis] >= shortest_separate_piece;
            };
            if (std::ranges::all_of(node.inputs, is_long)) return true;
        }
        return std::ranges::any_of(node.inputs, [&](NodeId in) { return gains_from_pieces(in); });
    }

    /// Has a part of an output written, by the kernels that compute its pieces where that can be.
    void place(NodeId id, Storage storage) {
        const auto& node = graph_[id];
        storage.padded = node.shape;
        if (can_move(id)) {
            store(id, storage);
        } else if (!gains_from_pieces(id) || !place_inputs(node, storage)) {
            layout_.steps.push_back({Work::elementwise, id, id, storage});
        }
    }

    bool place_inputs(const Node& node, Storage storage) {
        if (const auto* concat = node.as<graph::Concat>()) {
            for (const auto input : node.inputs) {
                place(input, storage);
                storage.offset += graph_[input].shape[concat->axis] * storage.strides[concat->axis];
            }
            return true;
        }
        if (const auto* transpose = node.as<graph::Transpose>()) {
            const auto strides = storage.strides;
            for (std::size_t axis = 0; axis < strides.size(); ++axis) {
                storage.strides[transpose->axes[axis]] = strides[axis];
            }
        } else if (auto strides = reshaped_strides(node.shape, storage.strides,
                                                   graph_[node.inputs[0]].shape)) {
            storage.strides = std::move(*strides);
        } else {
            return false;
        }
        place(node.inputs[0], std::move(storage));
        return true;
    }

    Layout& layout_;
    const Graph& graph_;
    const Fusion& fusion_;
    Preferences preferences_;
};

} // namespace

std::vector<std::size_t> Storage::axes_by_speed() const {
    std::vector<std::size_t> axes;
    for (std::size_t axis = 0; axis < padded.size(); ++axis) {
        if (padded[axis] > 1) axes.push_back(axis);
    }
    std::ranges::sort(axes, {}, [&](std::size_t axis) { return strides[axis]; });
    return axes;
}

Layout::Layout(const Graph& planned, const Target& target, Precision precision,
               const WideTensors& wide)
    : graph(planned), fusion(planned), homes(planned.nodes.size()) {
    Arranger(*this, target, precision, wide).run();
}

void Layout::join_tails() {
    for (std::size_t number = 0; number < steps.size(); ++number) {
        auto& tail = steps[number];
        const auto& node = graph[tail.layer];
        if (operand_type(tail.math) != dtypes::float16 || !node.is<graph::Convolution>()) continue;
        const auto between = node.inputs[0];
        const auto front = std::ranges::find(steps, between, &Step::result);
        const DenseShape shape(graph, tail.layer);
        if (front == steps.end() || front->math != tail.math || front->front ||
            !graph[front->layer].is<graph::Convolution>() ||
            front->destination.dtype != dtypes::float16 || fusion.users[between].size() > 1 ||
            !shape.is_one_row || shape.inputs % 16 != 0 || shape.inputs > most_tail_channels ||
            rounded_up(shape.outputs, 16) != shape.inputs) {
            continue;
        }
        tail.front = std::make_shared<Step>(*front);
        steps.erase(front);
        --number;
    }
}

bool Layout::is_home(const Step& step) const {
    const auto& home = homes[step.result];
    return home && home->region == step.destination.region &&
           home->offset == step.destination.offset;
}

std::optional<std::size_t> Layout::adjacent_axis(NodeId id) const {
    const auto& node = graph[id];
    if (homes[id]) {
        const auto axes = homes[id]->axes_by_speed();
        return axes.empty() ? std::nullopt : std::optional(axes.front());
    }
    if (node.inputs.empty() || node.is<graph::Take>()) return std::nullopt;
    const auto largest =
        std::ranges::max(node.inputs, {}, [&](NodeId input) { return graph[input].count(); });
    const auto axis = adjacent_axis(largest);
    if (!axis) return std::nullopt;
    if (const auto* transpose = node.as<graph::Transpose>()) {
        return transposed_axis(*transpose, *axis);
    }
    return node.is<graph::Reshape>() ? reshaped_axis(graph[largest].shape, *axis, node.shape)
                                     : axis;
}

} // namespace kernhost::engine
