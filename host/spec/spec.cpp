#include "spec/spec.hpp"

namespace kernhost {
namespace {

void collect_scripts(std::vector<StageSpec>& stages, std::vector<ScriptSpec*>& found) {
    for (auto& stage : stages) {
        if (auto* script = std::get_if<ScriptSpec>(&stage.kind)) found.push_back(script);
        if (auto* group = std::get_if<GroupSpec>(&stage.kind))
            collect_scripts(group->stages, found);
    }
}

} // namespace

std::vector<ScriptSpec*> PipelineSpec::scripts() {
    std::vector<ScriptSpec*> found;
    collect_scripts(stages, found);
    return found;
}

void PipelineSpec::add_source(SourceSpec source) {
    source.id = SourceId{sources.empty() ? 0 : number_of(sources.back().id) + 1};
    sources.push_back(std::move(source));
}

} // namespace kernhost
