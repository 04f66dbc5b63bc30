#include "bindings/module/checked_launch.hpp"
#include "bindings/module/compiled_source.hpp"
#include "bindings/module/conversions.hpp"
#include "bindings/module/held_by.hpp"
#include "bindings/module/hidden_memory.hpp"
#include "bindings/module/kernel_arguments.hpp"
#include "bindings/module/launch_options.hpp"
#include "bindings/module/topics.hpp"
#include "core/error.hpp"

#include <pybind11/stl.h>

namespace kernhost::python {
namespace {

/// kh.Kernel
struct ScriptKernel {
    [[nodiscard]] const KernelSignature& signature() const {
        return source->compiled().kernels[index];
    }

    std::shared_ptr<CompiledSource> source;
    std::size_t index = 0;
    /// The last launch, without its operands, so that the next need not allocate.
    std::unique_ptr<Operation> spare;
};

void launch(ScriptKernel& self, std::span<PyObject* const> values, const Keywords& keywords) {
    // It is taken out, since another thread may launch this kernel before we are done.
    auto operation = std::move(self.spare);
    if (!operation) {
        Launch fresh{.kernel = self.source->kernel(self.index)};
        fresh.starts_early = self.signature().starts_early;
        operation = std::make_unique<Operation>(std::move(fresh));
    }
    auto& launch = std::get<Launch>(std::get<Command>(operation->work));
    const auto& context = self.source->context();
    const auto& signature = self.signature();

    PackedArguments packed{std::move(launch.arguments), std::move(operation->operands)};
    pack_arguments(context, signature, values, packed);
    launch.arguments = std::move(packed.bytes);
    operation->operands = std::move(packed.operands);
    const auto* recording = current_recording();
    operation->uses_only_operands =
        recording != nullptr &&
        uses_only_operands(context->device(), *recording, signature, values, launch.arguments);
    const auto stream = read_launch_options(keywords, signature.name, launch);
    if (launch.grid.count() > 0) {
        submit_launch(*context, current_queue(*context), stream, *operation, signature.name);
    }
    operation->operands.clear();
    self.spare = std::move(operation);
}

std::span<PyObject* const> items_of(PyObject* tuple) {
    if (tuple == nullptr) return {};
    return {PySequence_Fast_ITEMS(tuple), static_cast<std::size_t>(PyTuple_GET_SIZE(tuple))};
}

PyObject* call_kernel(PyObject* self, PyObject* const* values, std::size_t flagged_count,
                      PyObject* keyword_names) {
    try {
        auto* kernel = held_by<ScriptKernel>(self);
        if (kernel == nullptr) throw py::type_error("a kernel comes from a SourceModule");
        const auto count = static_cast<std::size_t>(PyVectorcall_NARGS(flagged_count));
        launch(*kernel, {values, count}, {items_of(keyword_names), values + count});
        Py_RETURN_NONE;
    } catch (py::error_already_set& error) {
        error.restore();
    } catch (const std::exception&) {
        py::detail::try_translate_exceptions();
    }
    return nullptr;
}

/// pybind11's dispatch would cost more than all of a launch's checks, so kernels take Python's
/// vector calls. Those go through a slot in each instance, which its first call fills.
void make_callable(PyHeapTypeObject* heap_type) {
    auto& type = heap_type->ht_type;
    type.tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    type.tp_vectorcall_offset = type.tp_basicsize;
    type.tp_basicsize += sizeof(vectorcallfunc);
    type.tp_call = [](PyObject* self, PyObject* values, PyObject* keywords) {
        auto* slot = reinterpret_cast<std::byte*>(self) + Py_TYPE(self)->tp_vectorcall_offset;
        *reinterpret_cast<vectorcallfunc*>(slot) = call_kernel;
        return PyVectorcall_Call(self, values, keywords);
    };
}

std::shared_ptr<CompiledSource> compile_source(std::string text, const py::handle& file,
                                               int first_line, std::vector<std::string> options,
                                               const py::iterable& include_folders,
                                               std::vector<std::string> instances) {
    KernelSource source{.text = std::move(text),
                        .file = to_path(file),
                        .first_line = first_line,
                        .options = std::move(options),
                        .instances = std::move(instances)};
    for (const auto& folder : include_folders) source.include_folders.push_back(to_path(folder));
    const auto context = current_context();
    const auto* parts = Scope::parts();
    return without_gil([&] {
        return std::make_shared<CompiledSource>(context, source,
                                                parts != nullptr ? parts->snapshot : nullptr);
    });
}

} // namespace

void bind_kernels(py::module_& module) {
    make_public(
        py::class_<ScriptKernel>(
            module, "Kernel",
            "A compiled kernel, from a SourceModule.\n\nCall it with its arguments, which are "
            "checked against its C signature.\nGive threads=N or (X, Y, Z) for at least that many "
            "threads, or block= and grid=.\nshared= is the bytes of dynamic shared memory. stream= "
            "defaults to the frame's.",
            py::custom_type_setup(make_callable))
            .def_property_readonly(
                "name", [](const ScriptKernel& self) { return self.signature().name; },
                "The name in the source.")
            .def("__repr__", [](const ScriptKernel& self) {
                return formatted("<kernel {}>", declaration_of(self.signature()));
            }));

    py::class_<CompiledSource, std::shared_ptr<CompiledSource>>(module, "CompiledSource")
        .def(py::init(&compile_source))
        .def_property_readonly("log",
                               [](const CompiledSource& self) { return self.compiled().log; })
        .def("kernels", [](const std::shared_ptr<CompiledSource>& self) {
            std::vector<ScriptKernel> kernels;
            while (kernels.size() < self->compiled().kernels.size()) {
                kernels.push_back({self, kernels.size()});
            }
            return kernels;
        });
}

} // namespace kernhost::python
