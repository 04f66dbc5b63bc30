#include "bindings/conversions.hpp"
#include "bindings/script_objects.hpp"
#include "bindings/topics.hpp"
#include "core/error.hpp"

#include <pybind11/stl.h>

namespace kernhost::python {
namespace {

py::list describe(const std::vector<TensorInfo>& tensors, const std::vector<std::string>& arrays) {
    py::list described;
    for (const auto& [name, shape, dtype] : tensors) {
        described.append(
            py::make_tuple(name, from_shape(shape), from_dtype(dtype), arrays[described.size()]));
    }
    return described;
}

py::dict metadata(const PipelineModel& self) {
    py::dict values;
    for (const auto& [key, value] : self.model().info().metadata) {
        values[path_text(key)] = path_text(value); // Forgives bytes that are not UTF-8.
    }
    return values;
}

py::list run(const PipelineModel& self, const py::iterable& arrays) {
    auto* batch = Scope::batch();
    if (batch == nullptr) throw Error("a model can be run only inside a stage");
    const auto context = current_context();
    std::vector<Array> inputs;
    for (const auto& array : arrays) inputs.push_back(array.cast<const ScriptArray&>().view);
    py::list outputs;
    for (auto& output : without_gil([&] { return self.run_on(*batch, inputs); })) {
        outputs.append(ScriptArray(context, std::move(output)));
    }
    return outputs;
}

} // namespace

void bind_models(py::module_& module) {
    using Self = const PipelineModel&;
    py::class_<PipelineModel, std::shared_ptr<PipelineModel>>(module, "ModelHandle")
        .def("name", &PipelineModel::name)
        .def("file", [](Self self) { return path_text(self.model().info().file); })
        .def("inputs",
             [](Self self) { return describe(self.model().info().inputs, self.input_arrays()); })
        .def("outputs",
             [](Self self) { return describe(self.model().info().outputs, self.output_arrays()); })
        .def("metadata", &metadata)
        .def("run", &run);
    module.def("models", [] {
        const auto* parts = Scope::parts();
        return parts != nullptr ? parts->models : decltype(parts->models){};
    });
    module.def("suggestion", [](std::string_view unknown, const std::vector<std::string>& known) {
        return suggestion(unknown, known);
    });
}

} // namespace kernhost::python
