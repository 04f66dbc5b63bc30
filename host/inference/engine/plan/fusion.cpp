#include "inference/engine/plan/fusion.hpp"

#include "inference/engine/plan/axes.hpp"

#include <algorithm>
#include <set>

namespace kernhost::engine {
namespace {

constexpr std::size_t longest_epilogue = 24;
/// Work that costs no more than this is repeated freely.
constexpr std::int64_t trivial_cost = 12;
/// About as many instructions as a large GPU runs in the time that a launch takes.
constexpr std::int64_t launch_cost = 16'000'000;
/// These keep a kernel's text short.
constexpr std::int64_t highest_shared_cost = 600;
constexpr std::int64_t highest_cost = 3000;

class Planner {
public:
    Planner(const Graph& graph, Fusion& fusion)
        : graph_(graph), fusion_(fusion), layer_of_(graph.nodes.size()),
          swept_(graph.nodes.size()) {}

    void run() {
        // Backwards, so that of two layers that meet in a sum, the later one adds.
        for (auto id = graph_.nodes.size(); id-- > 0;) {
            if (work_of(graph_, id) != Work::elementwise) add_layer(id);
            swept_[id] = swept_axis(id);
        }
        for (NodeId id = 0; id < graph_.nodes.size(); ++id) {
            store_what_is_read_often(id);
            const auto cost = fusion_.costs[id] = cost_of(id);
            if (layer_of_[id] || fusion_.users[id].empty()) continue;
            const bool is_shared = fusion_.users[id].size() > 1 && cost > trivial_cost;
            if (is_shared &&
                (cost > highest_shared_cost || cost * graph_[id].count() > launch_cost)) {
                make_cheap(id);
            }
            if (cost_to_read(id) > (is_shared ? highest_shared_cost : highest_cost)) {
                fusion_.stored[id] = true;
            }
        }
    }

private:
    /// Takes pointwise nodes as far as there is one through which all of the layer's values pass.
    void add_layer(NodeId layer) {
        const bool may_go_on = !graph_[layer].is<graph::TopK, graph::Suppress, graph::Concat>();
        std::vector<NodeId> chain{layer};
        std::size_t length = 1;
        std::set<NodeId> waiting(fusion_.users[layer].begin(), fusion_.users[layer].end());
        while (may_go_on && !waiting.empty() && chain.size() < longest_epilogue) {
            const auto next = waiting.extract(waiting.begin()).value();
            const auto& node = graph_[next];
            if (!node.is<graph::Pointwise>() || node.shape != graph_[layer].shape ||
                layer_of_[next]) {
                break;
            }
            chain.push_back(next);
            if (waiting.empty() && node.dtype == graph_[layer].dtype) length = chain.size();
            waiting.insert(fusion_.users[next].begin(), fusion_.users[next].end());
        }
        chain.resize(length);
        for (const auto id : chain) layer_of_[id] = layer;
        fusion_.stored[chain.back()] = true;
        fusion_.layers_by_result[chain.back()] = layer;
    }

    /// The axis along which a thread that needs one of the node's elements needs them all, because
    /// all its uses end in short reductions. What is the same along it is then computed only once.
    [[nodiscard]] std::optional<std::size_t> swept_axis(NodeId id) const {
        std::optional<std::size_t> common;
        for (const auto user : fusion_.users[id]) {
            const auto& node = graph_[user];
            std::optional<std::size_t> axis;
            if (layer_of_[user]) return std::nullopt;
            if (const auto* reduce = node.as<graph::Reduce>()) {
                axis = reduce->axis;
            } else if (!swept_[user]) {
                return std::nullopt;
            } else if (node.is<graph::Pointwise>()) {
                axis = swept_[user];
            } else if (const auto* transpose = node.as<graph::Transpose>()) {
                axis = transpose->axes[*swept_[user]];
            } else if (node.is<graph::Reshape>()) {
                axis = surviving_axis(node.shape, *swept_[user], graph_[id].shape);
            }
            if (!axis || (common && common != axis)) return std::nullopt;
            common = axis;
        }
        return common;
    }

    void store_what_is_read_often(NodeId id) {
        const auto& node = graph_[id];
        const auto work = work_of(graph_, id);
        if (work == Work::pools) return; // It reads the input of its pools.
        const bool needs_loads = work == Work::dense || node.is<graph::Convolution, graph::Pool>();
        for (const auto input : node.inputs) {
            if (layer_of_[id] && layer_of_[input] == layer_of_[id]) continue;
            auto reads = node.count() / std::max<std::int64_t>(1, graph_[input].count());
            if (swept_[id] && node.is<graph::Pointwise>() &&
                graph_[input].shape[*swept_[id]] == 1) {
                reads /= node.shape[*swept_[id]];
            }
            const bool is_repeated = reads > 1 && !node.is<graph::Concat, graph::Pad>();
            const bool is_in_layer = layer_of_[id] && !node.is<graph::Reduce>();
            if (needs_loads ||
                ((is_repeated || is_in_layer) && cost_to_read(input) > trivial_cost)) {
                make_cheap(input);
            }
        }
    }

    /// Stores what is needed for the node's elements to be plain loads.
    void make_cheap(NodeId id) {
        const auto& node = graph_[id];
        if (fusion_.stored[id] || node.inputs.empty() || !cheapened_.insert(id).second) return;
        if (!is_view(graph_, id)) {
            fusion_.stored[id] = true;
            return;
        }
        for (const auto input : node.inputs) make_cheap(input);
        fusion_.costs[id] = cost_of(id);
    }

    [[nodiscard]] std::int64_t cost_to_read(NodeId id) const {
        return fusion_.stored[id] || layer_of_[id] ? 1 : fusion_.costs[id];
    }

    [[nodiscard]] std::int64_t cost_of(NodeId id) const {
        const auto& node = graph_[id];
        std::int64_t cost = node.is<graph::Reshape, graph::Transpose, graph::Slice>() ? 0 : 1;
        for (const auto input : node.inputs) cost += cost_to_read(input);
        if (const auto* reduce = node.as<graph::Reduce>()) {
            const auto length = graph_[node.inputs[0]].shape[reduce->axis];
            return swept_[id] == reduce->axis ? cost : cost * length;
        }
        if (const auto* pool = node.as<graph::Pool>()) return cost * pool->window.taps();
        if (node.is<graph::Convolution>()) {
            return cost * graph_[node.inputs[1]].count() / node.shape[1];
        }
        return cost;
    }

    const Graph& graph_;
    Fusion& fusion_;
    /// For a layer, and for the nodes that its kernel goes on to compute.
    std::vector<std::optional<NodeId>> layer_of_;
    std::vector<std::optional<std::size_t>> swept_;
    std::set<NodeId> cheapened_;
};

} // namespace

Fusion::Fusion(const Graph& graph)
    : users(graph.users()), stored(graph.nodes.size()), costs(graph.nodes.size()) {
    Planner(graph, *this).run();
}

} // namespace kernhost::engine
