#include "inference/engine/passes/passes.hpp"

#include <algorithm>

namespace kernhost::engine {

using graph::Function;
using graph::NodeId;

graph::Graph fold_into_convolutions(const graph::Graph& graph) {
    const auto users = graph.users();
    return rewritten(graph, [&](graph::Builder& builder, graph::Node node, NodeId old_id) {
        const bool scales = node.applies(Function::multiply);
        for (std::size_t side = 0; side < 2 && (scales || node.applies(Function::add)); ++side) {
            const auto old_input = graph[old_id].inputs[side];
            const auto& input = builder[node.inputs[side]];
            const auto other = node.inputs[1 - side];
            if (!input.is<graph::Convolution>() || input.shape != node.shape ||
                users[old_input].size() > 1 || std::ranges::count(graph.outputs, old_input) > 0 ||
                !builder[other].is<graph::Constant>() ||
                builder[other].count() != builder[other].shape[1]) {
                continue;
            }
            auto convolution = input;
            convolution.tensor.clear();
            const auto count = builder[other].count();
            auto& weights = convolution.inputs[1];
            auto& bias = convolution.inputs[2];
            bias = builder.pointwise(node.as<graph::Pointwise>()->function,
                                     {bias, builder.reshape(other, {count})});
            if (scales) {
                weights = builder.pointwise(Function::multiply,
                                            {weights, builder.reshape(other, {count, 1, 1, 1})});
            }
            return builder.add(std::move(convolution));
        }
        return builder.add(std::move(node));
    });
}

} // namespace kernhost::engine
