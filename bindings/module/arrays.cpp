#include "bindings/module/conversions.hpp"
#include "bindings/module/exchange.hpp"
#include "bindings/module/topics.hpp"
#include "bindings/module/transfers.hpp"
#include "core/text.hpp"

#include <algorithm>

namespace kernhost::python {
namespace {

using namespace py::literals;

ScriptArray reshaped(const ScriptArray& self, const py::args& sizes) {
    auto shape = sizes.size() == 1 ? to_shape(sizes[0]) : to_shape(sizes);
    const auto given = shape;
    const auto free_axis = std::ranges::find(shape, -1);
    std::int64_t count = 1;
    bool valid = shape.size() <= max_dimensions;
    for (auto size = shape.begin(); size != shape.end(); ++size) {
        if (size == free_axis) continue;
        valid = valid && *size >= 0 && !__builtin_mul_overflow(count, *size, &count);
    }
    if (valid && free_axis != shape.end()) {
        valid = count > 0;
        if (valid) count *= * free_axis = self.view.count() / count;
    }
    if (!valid || count != self.view.count()) {
        throw py::value_error(formatted("an array of shape {} cannot take the shape {}",
                                        shape_text(self.view.shape), shape_text(given)));
    }
    if (!self.view.contiguous()) {
        throw py::value_error("only a contiguous array can be reshaped; copy() it first");
    }
    return self.with_view(self.view.reshaped(shape));
}

py::capsule dlpack(const ScriptArray& self, const py::object& stream, const py::object& max_version,
                   const py::object& device, const py::object& copy) {
    if (!device.is_none() && to_shape(device) != to_shape(dlpack_device(*self.context))) {
        throw py::buffer_error("the array is on another device; numpy() copies it to the host");
    }
    const bool versioned = !max_version.is_none() && to_shape(max_version).at(0) >= 1;
    return export_dlpack(py::bool_(copy) ? copied_array(self) : self, stream, versioned);
}

py::object as_numpy(const ScriptArray& self, const py::object& dtype, const py::object& copy) {
    if (!copy.is_none() && !py::bool_(copy)) {
        throw py::value_error("a device array cannot become a NumPy array without a copy");
    }
    const auto values = downloaded_array(self);
    return dtype.is_none() ? values : values.attr("astype")(dtype);
}

ScriptArray as_array(const py::handle& object) {
    if (auto array = import_array(current_context(), object, Borrow::for_good)) return *array;
    throw py::type_error(formatted("a {} is not in the device's memory; kh.to_device() copies it "
                                   "there",
                                   type_name(object)));
}

void bind_properties(py::class_<ScriptArray>& type) {
    type.def_property_readonly(
            "shape", [](const ScriptArray& self) { return from_shape(self.view.shape); },
            "The size of each axis.")
        .def_property_readonly(
            "strides", [](const ScriptArray& self) { return from_shape(self.view.strides); },
            "The step along each axis, in bytes.")
        .def_property_readonly(
            "dtype", [](const ScriptArray& self) { return from_dtype(self.view.dtype); },
            "The element type, as a NumPy dtype.")
        .def_property_readonly(
            "ndim", [](const ScriptArray& self) { return self.view.shape.size(); },
            "The number of axes.")
        .def_property_readonly(
            "size", [](const ScriptArray& self) { return self.view.count(); },
            "The number of elements.")
        .def_property_readonly(
            "nbytes", [](const ScriptArray& self) { return self.view.bytes(); },
            "The bytes that the elements take, without any padding.")
        .def_property_readonly(
            "ptr",
            [](const ScriptArray& self) {
                forbid_while_recording("take an array's address");
                return self.view.address;
            },
            "The device address of the first element.")
        .def("__len__",
             [](const ScriptArray& self) {
                 if (self.view.shape.empty()) throw py::type_error("the array has no axes");
                 return self.view.shape.front();
             })
        .def("__repr__", [](const ScriptArray& self) {
            return formatted("kernhost.Array(shape={}, dtype={})", shape_text(self.view.shape),
                             self.view.dtype.name());
        });
}

void bind_methods(py::class_<ScriptArray>& type) {
    type.def("__getitem__",
             [](const ScriptArray& self, const py::handle& index) {
                 return self.with_view(indexed(self.view, index));
             })
        .def("__setitem__",
             [](const ScriptArray& self, const py::handle& index, const py::handle& values) {
                 assign(self.with_view(indexed(self.view, index)), values);
             })
        .def("__bool__", [](const ScriptArray& self) { return py::bool_(downloaded_array(self)); })
        .def("reshape", &reshaped, "A view in another shape. One size may be -1.")
        .def("copy", &copied_array, "A contiguous copy on the device.")
        .def("__deepcopy__",
             [](const ScriptArray& self, const py::object& /*memo*/) { return copied_array(self); })
        .def("numpy", &downloaded_array, "A copy on the host. Waits for the work on the array.")
        .def(
            "item", [](const ScriptArray& self) { return downloaded_array(self).attr("item")(); },
            "The only element, as a Python number. Waits for the work on the array.")
        .def("__array__", &as_numpy, "dtype"_a = py::none(), "copy"_a = py::none())
        .def_property_readonly("__cuda_array_interface__", &export_cuda_interface)
        .def("__dlpack_device__",
             [](const ScriptArray& self) { return dlpack_device(*self.context); })
        .def("__dlpack__", &dlpack, py::kw_only(), "stream"_a = py::none(),
             "max_version"_a = py::none(), "dl_device"_a = py::none(), "copy"_a = py::none());
}

} // namespace

void bind_arrays(py::module_& module) {
    py::class_<ScriptArray> type(
        module, "Array",
        "An array in the device's memory.\n\nIndexing gives views, as in NumPy, and assigning to "
        "an "
        "index copies values in. torch and CuPy\ntake it without a copy, through DLPack or "
        "__cuda_array_interface__.");
    bind_properties(type);
    bind_methods(type);
    make_public(type);

    module.def("empty", [](const py::handle& shape, const py::handle& dtype) {
        return empty_array(current_context(), to_shape(shape), to_dtype(dtype));
    });
    module.def("zeros", [](const py::handle& shape, const py::handle& dtype) {
        return zeroed_array(current_context(), to_shape(shape), to_dtype(dtype));
    });
    module.def("upload", [](const py::handle& values, const py::handle& dtype) {
        return uploaded_array(current_context(), values, dtype);
    });
    module.def("asarray", &as_array);
}

} // namespace kernhost::python
