#include "bindings/checked_launch.hpp"
#include "bindings/compiled_source.hpp"
#include "bindings/conversions.hpp"
#include "bindings/kernel_arguments.hpp"
#include "bindings/launch_options.hpp"
#include "bindings/topics.hpp"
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
    std::shared_ptr<const Kernel> kernel;
};

void launch(ScriptKernel& self, const py::args& values, const py::kwargs& keywords) {
    if (!self.kernel) self.kernel = self.source->kernel(self.index);
    const auto& context = self.source->context();
    auto [bytes, operands] = pack_arguments(context, self.signature(), values);
    const LaunchOptions options(keywords, self.signature().name,
                                self.kernel->max_threads_per_block());
    if (options.grid.count() == 0) return;
    submit_launch(
        *context, current_queue(*context), options.stream,
        {Launch{self.kernel, options.grid, options.block, options.shared_bytes, std::move(bytes)},
         std::move(operands)},
        self.signature().name);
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
        py::class_<ScriptKernel>(module, "Kernel", "A compiled kernel, from a SourceModule.")
            .def("__call__", &launch,
                 "Launch the kernel with its arguments, which are checked against its C "
                 "signature.\n\nGive threads=N or (X, Y, Z) for at least that many threads, or "
                 "block= and grid=.\nshared= is the bytes of dynamic shared memory. stream= "
                 "defaults to the frame's.")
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
