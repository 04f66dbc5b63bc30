#include "execution/application/application.hpp"

#include "core/error.hpp"

#include <algorithm>

namespace kernhost {
namespace {

template <class Value> std::vector<std::string> keys_of(const std::map<std::string, Value>& map) {
    std::vector<std::string> keys;
    keys.reserve(map.size());
    for (const auto& [key, value] : map) keys.push_back(key);
    return keys;
}

class ApplicationStage final : public Stage {
public:
    explicit ApplicationStage(Application::StageFunction function)
        : function_(std::move(function)) {}

    [[nodiscard]] bool is_static() const override { return false; }

    void run(Batch& batch) override {
        batch.context().device().bind_thread();
        for (std::size_t frame = 0; frame < batch.size(); ++frame) function_(batch, frame);
    }

private:
    Application::StageFunction function_;
};

/// A script or model stage, and the list that it is in.
struct Place {
    std::vector<StageSpec>* list;
    std::size_t index;
};

void find_places(std::vector<StageSpec>& stages, const PipelineSpec& spec,
                 std::map<std::string, Place>& places) {
    for (std::size_t index = 0; index < stages.size(); ++index) {
        auto& kind = stages[index].kind;
        if (const auto* script = std::get_if<ScriptSpec>(&kind)) {
            places[script->name] = {&stages, index};
        } else if (const auto* use = std::get_if<ModelUse>(&kind)) {
            places[spec.models[use->model].name] = {&stages, index};
        } else {
            find_places(std::get<GroupSpec>(kind).stages, spec, places);
        }
    }
}

} // namespace

void Application::offer(const std::string& name, Function function) {
    const std::scoped_lock lock(mutex_);
    if (functions_.contains(name)) throw InputError("the function '{}' is offered already", name);
    functions_.emplace(name, std::move(function));
}

std::vector<std::string> Application::function_names() const {
    const std::scoped_lock lock(mutex_);
    return keys_of(functions_);
}

std::string Application::call(const std::string& name, const std::string& arguments) {
    std::unique_lock lock(mutex_);
    const auto found = functions_.find(name);
    if (closed_ || found == functions_.end()) {
        throw InputError("the application no longer offers the function '{}'", name);
    }
    const std::shared_ptr<void> returning(nullptr, [this](void* /*nothing*/) {
        const std::scoped_lock relock(mutex_);
        --calls_under_way_;
        call_returned_.notify_all();
    });
    ++calls_under_way_;
    lock.unlock();
    return found->second(arguments);
}

Application::Exchanged Application::exchange_array(const std::string& name,
                                                   std::shared_ptr<LentArray> array) {
    const std::scoped_lock lock(mutex_);
    const auto node = arrays_.extract(name);
    if (array) arrays_.emplace(name, std::move(array));
    if (!node) return {};
    return {node.mapped(), node.mapped()->is_built_in};
}

std::vector<std::string> Application::array_names() const {
    const std::scoped_lock lock(mutex_);
    return keys_of(arrays_);
}

std::optional<Application::FoundArray> Application::find_array(const std::string& name,
                                                               Context& context, bool builds_in) {
    const std::scoped_lock lock(mutex_);
    const auto found = arrays_.find(name);
    if (found == arrays_.end()) return std::nullopt;
    auto& array = *found->second;
    array.is_built_in |= builds_in;
    return FoundArray{array.view(context), array.read_only()};
}

void Application::add_stage(const std::string& name, const std::string& before,
                            StageFunction function) {
    stages_.push_back({name, before, std::move(function)});
}

void Application::insert_stages(PipelineSpec& spec) const {
    for (const auto& [name, before, function] : stages_) {
        std::map<std::string, Place> places;
        find_places(spec.stages, spec, places);
        if (places.contains(name)) {
            throw InputError("{}: two stages are named '{}'; give the application's another name",
                             spec.file.string(), name);
        }
        if (!before.empty() && !places.contains(before)) {
            throw InputError("{}: there is no stage '{}' for the application's '{}' to go before{}",
                             spec.file.string(), before, name, suggestion(before, keys_of(places)));
        }
        const auto [list, index] =
            before.empty() ? Place{&spec.stages, spec.stages.size()} : places.at(before);
        list->insert(list->begin() + static_cast<long>(index), {ScriptSpec{.name = name}});
    }
}

std::unique_ptr<Stage> Application::make_stage(const ScriptSpec& script) const {
    const auto found = std::ranges::find(stages_, script.name, &OwnStage::name);
    if (!script.file.empty() || found == stages_.end()) return nullptr;
    if (!script.params.empty()) {
        throw InputError("{}: the stage '{}' is the application's own, and has no params",
                         script.params.begin()->second.origin, script.name);
    }
    return std::make_unique<ApplicationStage>(found->function);
}

void Application::refuse_calls() {
    std::unique_lock lock(mutex_);
    closed_ = true;
    call_returned_.wait(lock, [&] { return calls_under_way_ == 0; });
}

void Application::give_all_back() {
    std::unique_lock lock(mutex_);
    const auto functions = std::exchange(functions_, {});
    const auto stages = std::exchange(stages_, {});
    const auto arrays = std::exchange(arrays_, {});
    lock.unlock();
    for (const auto& [name, array] : arrays) array->take_back();
}

} // namespace kernhost
