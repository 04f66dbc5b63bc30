#include "inference/engine/precompile.hpp"

#include "inference/engine/stored_plan.hpp"

namespace kernhost::engine {

std::size_t precompile(const ModelRequest& request, const PrecompileOptions& options,
                       const RuntimeLayout& layout) {
    const ModelSource source(request);
    auto expected = options.expected;
    if (const auto shapes = source.fixed_shapes(); shapes && expected.empty()) {
        expected.push_back(*shapes);
    }
    const KernelCompiler compiler{*request.compiler, options.form};
    std::set<std::string> made;
    for (const auto& shapes : expected) {
        const auto [frames, inputs, batching] = source.stack_of(shapes);
        const auto key = source.key_for(inputs, batching);
        if (!made.insert(key).second) continue;
        const auto graph = source.graph_for(inputs);
        auto stored =
            unchecked_plan(source, inputs, *graph, batching,
                           compiler.within_reach(usual_target(options.architecture)), layout);
        const Plan plan(graph, stored.choices);
        compiler.compile(plan.kernels(), stored.modules, title_for(source, batching));
        if (!options.folder.empty()) write_for_app(options.folder, key, stored);
    }
    return made.size();
}

} // namespace kernhost::engine
