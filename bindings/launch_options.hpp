#pragma once

#include "bindings/scope.hpp"

namespace kernhost::python {

/// As a vector call has them.
struct Keywords {
    std::span<PyObject* const> names;
    PyObject* const* values = nullptr;
};

/// A launch's keyword arguments.
struct LaunchOptions {
    /// Raises TypeError or ValueError for a launch that no GPU would take.
    LaunchOptions(const Keywords& keywords, std::string_view kernel, unsigned max_threads);

    /// Has no blocks when there is nothing to do.
    Dim3 grid;
    Dim3 block;
    unsigned shared_bytes = 0;
    /// Null or None for the current stream.
    py::handle stream;
};

} // namespace kernhost::python
