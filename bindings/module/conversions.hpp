#pragma once

#include "bindings/module/scope.hpp"

namespace kernhost::python {

/// Anything that numpy.dtype takes, if it is a number or bool in the machine's byte order.
DType to_dtype(const py::handle& dtype);
py::object from_dtype(DType dtype);

/// An integer or a sequence of them.
Shape to_shape(const py::handle& shape);
py::tuple from_shape(const Shape& shape);

/// Anything with __index__; raises TypeError otherwise.
std::int64_t to_integer(const py::handle& value);

std::string type_name(const py::handle& value);

/// The view that NumPy's basic indexing would give: integers, slices, `...` and None.
Array indexed(const Array& array, const py::handle& index);

} // namespace kernhost::python
