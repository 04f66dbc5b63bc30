#include "bindings/module/script_objects.hpp"
#include "bindings/module/topics.hpp"
#include "core/error.hpp"

namespace kernhost::python {
namespace {

template <class Exception>
py::object bind_error(py::module_& module, const char* name, py::handle base, const char* doc) {
    py::object type = py::register_exception<Exception>(module, name, base);
    type.attr("__doc__") = doc;
    make_public(type);
    return type;
}

void bind_errors(py::module_& module) {
    const auto error = bind_error<Error>(module, "Error", PyExc_RuntimeError,
                                         "A failure in the host, the device or a model.");
    const auto input_error =
        bind_error<InputError>(module, "InputError", error,
                               "A wrong param, model, array or file, shown as a plain message.");
    bind_error<CompileError>(module, "CompileError", input_error,
                             "Kernel source that does not compile.");
}

void bind_streams(py::module_& module) {
    const auto handle = [](const ScriptStream& self) {
        forbid_while_recording("hand its stream to another library");
        return self.stream->handle();
    };
    make_public(
        py::class_<ScriptStream>(module, "Stream", "A queue of device work that runs in order.")
            .def(py::init([] { return ScriptStream{current_context()->device().make_stream()}; }))
            .def_property_readonly("handle", handle, "The CUDA stream as an integer; 0 on cpu.")
            .def("__cuda_stream__",
                 [handle](const ScriptStream& self) { return py::make_tuple(0, handle(self)); })
            .def(
                "synchronize",
                [](const ScriptStream& self) {
                    forbid_while_recording("wait for the device");
                    without_gil([&] { self.stream->synchronize(); });
                },
                "Wait until the work queued so far has finished."));
}

void bind_scope(py::module_& module) {
    module.def("device_info", [] {
        constexpr int multiprocessor_count = 16;
        const auto& device = current_context()->device();
        const auto& info = device.info();
        return py::make_tuple(info.kind == DeviceKind::cuda ? "cuda" : "cpu", info.ordinal,
                              info.name, info.architecture,
                              device.attribute(multiprocessor_count).value_or(1));
    });
    module.def("select_device", [](std::string name) {
        return std::exchange(process().settings.device, std::move(name));
    });
    module.def("shipped_scripts", [] { return path_text(process().settings.layout.scripts()); });
    module.def("is_source_file", [](const py::handle& file) {
        const auto* parts = Scope::parts();
        const auto path = to_path(file);
        return parts != nullptr ? parts->snapshot->find(path) != nullptr : stamp_of(path).exists();
    });
    module.def("forbid_while_recording", &forbid_while_recording);
    module.def("call_outside_stage", [](const py::function& function) {
        const Scope outside(Scope::parts(), nullptr);
        return function();
    });
}

} // namespace

void bind_basics(py::module_& module) {
    bind_errors(module);
    bind_streams(module);
    bind_scope(module);
}

void require_same_device(const Context& wanted, const Context& given, std::string_view what) {
    if (&wanted == &given) return;
    const auto& one = wanted.device().info();
    const auto& other = given.device().info();
    if (one.kind != other.kind || one.ordinal != other.ordinal) {
        throw py::type_error(formatted("{} is on another device", what));
    }
}

} // namespace kernhost::python
