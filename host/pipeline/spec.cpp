#include "pipeline/spec.hpp"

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

} // namespace kernhost
