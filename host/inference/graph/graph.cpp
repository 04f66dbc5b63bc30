#include "inference/graph/graph.hpp"

#include <numeric>

namespace kernhost::graph {

std::int64_t element_count(const Shape& shape) {
    return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
}

std::int64_t Node::count() const { return element_count(shape); }

std::vector<std::vector<NodeId>> Graph::users() const {
    std::vector<std::vector<NodeId>> users(nodes.size());
    for (NodeId id = 0; id < nodes.size(); ++id) {
        for (const auto input : nodes[id].inputs) {
            if (users[input].empty() || users[input].back() != id) users[input].push_back(id);
        }
    }
    return users;
}

Graph pruned(Graph graph) {
    std::vector<bool> needed(graph.nodes.size());
    for (const auto output : graph.outputs) needed[output] = true;
    for (auto id = graph.nodes.size(); id-- > 0;) {
        if (!needed[id]) continue;
        for (const auto input : graph[id].inputs) needed[input] = true;
    }
    Graph kept;
    std::vector<NodeId> new_ids(graph.nodes.size());
    for (NodeId id = 0; id < graph.nodes.size(); ++id) {
        if (!needed[id]) continue;
        new_ids[id] = kept.nodes.size();
        auto& node = kept.nodes.emplace_back(std::move(graph.nodes[id]));
        for (auto& input : node.inputs) input = new_ids[input];
    }
    for (const auto output : graph.outputs) kept.outputs.push_back(new_ids[output]);
    return kept;
}

} // namespace kernhost::graph
