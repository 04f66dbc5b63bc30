#include "inference/engine/plan/preferences.hpp"

#include "inference/engine/plan/axes.hpp"
#include "inference/engine/plan/halves.hpp"

#include <algorithm>

namespace kernhost::engine {

Preferences::Preferences(const Graph& graph, const Fusion& fusion, const Target& target,
                         Precision precision, const WideTensors& wide)
    : graph_(graph), fusion_(fusion), architecture_(target.architecture), precision_(precision),
      wanted_(graph.nodes.size()), half_(graph.nodes.size()), wide_(graph.nodes.size()) {
    for (auto id = graph.nodes.size(); id-- > 0;) {
        const auto& shape = graph[id].shape;
        auto& wanted = wanted_[id];
        for (const auto user : fusion.users[id]) {
            const auto wish = wanted_by(user, id);
            if (!wish || (shape[wish->axis] == 1 && !wish->holds_channels)) continue;
            if (!wanted || (wish->holds_channels && !wanted->holds_channels)) wanted = wish;
        }
        for (std::size_t axis = 0; fusion.users[id].empty() && axis < shape.size(); ++axis) {
            if (shape[axis] > 1) wanted = FastAxis{axis};
        }
        half_[id] = may_be_half(id);
    }
    // Only the range of a stored tensor with a name has been seen. Others go by their inputs.
    for (NodeId id = 0; id < graph.nodes.size(); ++id) {
        const auto& node = graph[id];
        const bool was_seen = fusion.stored[id] && !node.tensor.empty();
        const auto is_wide = [&](NodeId input) { return wide_[input]; };
        wide_[id] = wide.chosen.contains(id) || id >= wide.from ||
                    (!was_seen && std::ranges::any_of(node.inputs, is_wide));
    }
}

std::optional<Preferences::FastAxis> Preferences::wanted_by(NodeId user, NodeId id) const {
    const auto& node = graph_[user];
    const auto& shape = graph_[id].shape;
    const bool is_first = id == node.inputs.front();
    const auto work = work_of(graph_, user);
    if (work == Work::dense) {
        if (!is_first) return std::nullopt;
        return FastAxis{DenseShape(graph_, user).channel_axis, true};
    }
    if (work == Work::top_k) return FastAxis{shape.size() - 1};
    auto wish = wanted_[user];
    if (!wish || work != Work::elementwise || (node.is<graph::Take>() && is_first)) {
        return std::nullopt;
    }
    if (node.is<graph::Convolution>() && !is_first) return FastAxis{0};
    if (const auto* transpose = node.as<graph::Transpose>()) {
        wish->axis = transpose->axes[wish->axis];
    } else if (node.is<graph::Reshape>()) {
        const auto axis = reshaped_axis(node.shape, wish->axis, shape);
        if (!axis) return std::nullopt;
        wish->axis = *axis;
    } else if (shape[wish->axis] == 1 && node.shape[wish->axis] > 1) {
        return std::nullopt;
    }
    return wish;
}

bool Preferences::may_be_half(NodeId id) const {
    const auto& users = fusion_.users[id];
    const auto is_dense = [&](NodeId user) { return work_of(graph_, user) == Work::dense; };
    const auto leads_to_convolution = [&](NodeId user) {
        if (is_dense(user)) return graph_[user].is<graph::Convolution>();
        return half_[user] && work_of(graph_, user) == Work::elementwise &&
               !graph_[user].is<graph::Reduce, graph::Take>();
    };
    const auto only_feeds_dense = [&](NodeId user) {
        return is_dense(user) || (is_view(graph_, user) && half_[user]);
    };
    // A transformer's running sums have fewer axes than pictures do, and stay in fp32.
    return graph_[id].dtype == dtypes::float32 && !users.empty() &&
           ((graph_[id].shape.size() == 4 && std::ranges::any_of(users, leads_to_convolution)) ||
            std::ranges::all_of(users, only_feeds_dense));
}

std::optional<Preferences::FastAxis> Preferences::fast_axis(NodeId id) const {
    const auto layer = fusion_.layers_by_result.find(id);
    if (layer == fusion_.layers_by_result.end() || work_of(graph_, layer->second) != Work::dense) {
        return wanted_[id];
    }
    const auto channels = DenseShape(graph_, layer->second).channel_axis;
    const auto& wanted = wanted_[id];
    if (!wanted || wanted->axis == channels) return FastAxis{channels, true};
    return FastAxis{wanted->axis};
}

DType Preferences::dtype(NodeId id) const {
    const auto layer = fusion_.layers_by_result.find(id);
    const bool is_sum =
        layer != fusion_.layers_by_result.end() && graph_[layer->second].is<graph::Reduce>();
    const bool is_half = precision_ == Precision::fp16 && half_[id] && !wide_[id] && !is_sum;
    return is_half ? dtypes::float16 : graph_[id].dtype;
}

Math Preferences::math(NodeId layer) const {
    const auto& inputs = graph_[layer].inputs;
    if (wide_[inputs[0]]) return Math::fused_floats;
    if (precision_ == Precision::tf32 && architecture_ >= 80) return Math::tf32_mma;
    if (precision_ != Precision::fp16 || architecture_ < 75 ||
        !suits_halves(largest_magnitude(graph_[inputs[1]].as<graph::Constant>()->as<float>()))) {
        return Math::fused_floats;
    }
    return architecture_ >= 80 ? Math::half_mma_by_16 : Math::half_mma_by_8;
}

} // namespace kernhost::engine
