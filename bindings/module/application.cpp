#include "execution/application/application.hpp"

#include "bindings/module/script_objects.hpp"
#include "bindings/module/topics.hpp"

#include <pybind11/stl.h>

namespace kernhost::python {
namespace {

using Names = std::vector<std::string>;

std::shared_ptr<Application> current_application() {
    const auto* parts = Scope::parts();
    return parts != nullptr ? parts->application : nullptr;
}

std::optional<ScriptArray> lent_array(const std::string& name) {
    const auto application = current_application();
    if (!application) return std::nullopt;
    const auto context = current_context();
    // What a stage looks up for one frame, it can look up again for the next.
    const bool builds_in = Scope::batch() == nullptr || current_recording() != nullptr;
    const auto found =
        without_gil([&] { return application->find_array(name, *context, builds_in); });
    if (!found) return std::nullopt;
    return ScriptArray(context, found->view, found->read_only);
}

py::cpp_function offered_function(const std::string& name) {
    return py::cpp_function([name, application = current_application()](const std::string& json) {
        forbid_while_recording("call the application's functions");
        return py::bytes(without_gil([&] { return application->call(name, json); }));
    });
}

} // namespace

void bind_application(py::module_& module) {
    module.def("is_embedded", [] { return current_application() != nullptr; });
    module.def("lent_names", [] {
        const auto application = current_application();
        return application ? application->array_names() : Names{};
    });
    module.def("offered_names", [] {
        const auto application = current_application();
        return application ? application->function_names() : Names{};
    });
    module.def("lent_array", &lent_array);
    module.def("offered_function", &offered_function);
}

} // namespace kernhost::python
