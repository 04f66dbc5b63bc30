#pragma once

#include <pybind11/pybind11.h>

// Each file of the bindings adds one topic to the private module `_kernhost`.

namespace kernhost::python {

/// Errors, streams and the current device. The other topics need these first.
void bind_basics(pybind11::module_& module);
void bind_arrays(pybind11::module_& module);
void bind_images(pybind11::module_& module);
void bind_kernels(pybind11::module_& module);
void bind_batches(pybind11::module_& module);
void bind_models(pybind11::module_& module);
void bind_application(pybind11::module_& module);
void bind_installation(pybind11::module_& module);
void bind_driver(pybind11::module_& module);
void bind_testing(pybind11::module_& module);

/// Makes `help()` and tracebacks name the class as users import it.
inline void make_public(const pybind11::handle& type) { type.attr("__module__") = "kernhost"; }

} // namespace kernhost::python
