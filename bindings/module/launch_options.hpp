#pragma once

#include "bindings/module/scope.hpp"

namespace kernhost::python {

/// As a vector call has them.
struct Keywords {
    std::span<PyObject* const> names;
    PyObject* const* values = nullptr;
};

/// Sets the launch's sizes from its keyword arguments, and returns `stream=`, which is null or None
/// for the current stream. The grid has no blocks when there is nothing to do. Raises TypeError or
/// ValueError for a launch that no GPU would take.
py::handle read_launch_options(const Keywords& keywords, std::string_view kernel, Launch& launch);

} // namespace kernhost::python
