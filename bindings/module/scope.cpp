#include "bindings/module/scope.hpp"

#include "bindings/module/python_activity.hpp"
#include "core/error.hpp"
#include "device/open_device.hpp"

namespace kernhost::python {
namespace {

thread_local const Scope* innermost = nullptr;

} // namespace

Process& process() {
    static auto* const instance = new Process; // Outlives the driver's own exit handlers.
    return *instance;
}

Scope::Scope(const PipelineParts* parts, Batch* batch)
    : parts_(parts), batch_(batch), outer_(std::exchange(innermost, this)) {
    count_script_run();
}

Scope::~Scope() {
    innermost = outer_;
    count_script_run();
}

const PipelineParts* Scope::parts() { return innermost != nullptr ? innermost->parts_ : nullptr; }

Batch* Scope::batch() { return innermost != nullptr ? innermost->batch_ : nullptr; }

std::shared_ptr<Context> make_context(const Settings& settings) {
    const LibrarySearch libraries(settings.sites);
    auto context = std::make_shared<Context>(
        settings.layout, libraries, open_device(DeviceChoice::parse(settings.device), libraries));
    // A stage's own threads are outside any scope, and should still find the same device.
    const std::scoped_lock lock(process().mutex);
    process().contexts.try_emplace(settings.device, context);
    return context;
}

std::shared_ptr<Context> current_context() {
    if (const auto* parts = Scope::parts()) return parts->context;
    auto& state = process();
    const auto known = [&]() -> std::shared_ptr<Context> {
        const std::scoped_lock lock(state.mutex);
        const auto found = state.contexts.find(state.settings.device);
        return found == state.contexts.end() ? nullptr : found->second;
    };
    if (auto context = known()) return context;
    without_gil([settings = state.settings] { make_context(settings); });
    return known();
}

const WorkQueue& current_queue(const Context& context) {
    const auto* batch = Scope::batch();
    if (batch != nullptr && &batch->context() == &context) return batch->queue();
    return context.default_queue;
}

Recording* current_recording() {
    const auto* batch = Scope::batch();
    return batch != nullptr ? batch->recording() : nullptr;
}

void forbid_while_recording(std::string_view what) {
    if (current_recording() == nullptr) return;
    throw Error("a static stage may not {}: its Python code runs once, to be recorded, and later "
                "frames replay the same launches without it. Keep what changes from frame to frame "
                "on the device (frame.state.array, frame.report), or remove static=True",
                what);
}

std::shared_ptr<py::object> share(py::object object) {
    return {new py::object(std::move(object)), [](py::object* held) {
                if (Py_IsInitialized() == 0) return;
                const py::gil_scoped_acquire gil;
                delete held;
            }};
}

py::str path_text(const fs::path& path) {
    return py::reinterpret_steal<py::str>(PyUnicode_DecodeFSDefault(path.c_str()));
}

fs::path to_path(const py::handle& path) {
    return py::module_::import("os").attr("fsencode")(path).cast<std::string>();
}

} // namespace kernhost::python
