#include "inference/engine/passes/passes.hpp"

namespace kernhost::engine {

graph::Graph optimised(graph::Graph graph) {
    // First, while each convolution is still next to its bias.
    graph = fold_into_convolutions(graph);
    // Before the levels, which cannot be taken apart through a convolution.
    graph = restate_convolutions(graph);
    graph = decode_levels_apart(graph);
    graph = join_pools(graph);

    for (auto& output : graph.outputs) {
        auto copy = graph[output];
        copy.primitive = graph::Reshape{};
        copy.inputs = {output};
        output = graph.nodes.size();
        graph.nodes.push_back(std::move(copy));
    }
    return graph;
}

graph::Graph rewritten(const graph::Graph& graph, const Rewrite& rewrite) {
    graph::Builder builder;
    std::vector<graph::NodeId> new_ids;
    for (const auto& old : graph.nodes) {
        auto node = old;
        for (auto& input : node.inputs) input = new_ids[input];
        builder.origin = old.origin;
        new_ids.push_back(rewrite(builder, std::move(node), new_ids.size()));
        builder.name(new_ids.back(), old.tensor);
    }
    auto outputs = graph.outputs;
    for (auto& output : outputs) output = new_ids[output];
    return std::move(builder).finish(std::move(outputs));
}

} // namespace kernhost::engine
