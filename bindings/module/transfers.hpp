#pragma once

#include "bindings/module/script_objects.hpp"

// Moving values into and out of a script's arrays, on the current queue.

namespace kernhost::python {

ScriptArray empty_array(const std::shared_ptr<Context>& context, const Shape& shape, DType dtype);
ScriptArray zeroed_array(const std::shared_ptr<Context>& context, const Shape& shape, DType dtype);
/// From anything that numpy.asarray takes. `dtype` may be None.
ScriptArray uploaded_array(const std::shared_ptr<Context>& context, const py::handle& values,
                           const py::handle& dtype);
/// A contiguous copy on the device.
ScriptArray copied_array(const ScriptArray& array);
/// A NumPy copy. Waits for the work on the array.
py::object downloaded_array(const ScriptArray& array);
/// Copies device or host values in, broadcasting them as NumPy does.
void assign(const ScriptArray& destination, const py::handle& values);

/// The first address of a view that has elements, and the one after its last.
std::pair<DevicePtr, DevicePtr> extent_of(const Array& array);

} // namespace kernhost::python
