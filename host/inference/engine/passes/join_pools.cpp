#include "inference/engine/passes/passes.hpp"
#include "inference/engine/plan/layers.hpp"

#include <map>

namespace kernhost::engine {

Graph join_pools(const Graph& graph) {
    return rewritten(graph, [](graph::Builder& builder, Node node, NodeId /*old_id*/) {
        const auto* concat = node.as<graph::Concat>();
        if (concat == nullptr || concat->axis != 1 || node.inputs.size() < 3) {
            return builder.add(std::move(node));
        }
        // Each pool is restated as one of the first input, whether it read that or an earlier pool.
        const auto root = node.inputs.front();
        std::vector<NodeId> pools;
        std::map<NodeId, std::int64_t> radii{{root, 0}};
        for (const auto id : std::span(node.inputs).subspan(1)) {
            auto pool = builder[id];
            const auto own = radius_of_maximum(pool, builder[root].shape);
            if (!own || !radii.contains(pool.inputs[0])) return builder.add(std::move(node));
            const auto radius = radii[id] = radii[pool.inputs[0]] + *own;
            pool.primitive = graph::Pool{
                {.size = {2 * radius + 1, 2 * radius + 1}, .padding = {radius, radius}}};
            pool.inputs = {root};
            pools.push_back(builder.add(std::move(pool)));
            if (radius != radii[node.inputs[1]] * std::ssize(pools))
                return builder.add(std::move(node));
        }
        node.inputs = {root, builder.concat(pools, 1)};
        return builder.add(std::move(node));
    });
}

} // namespace kernhost::engine
