#include "bindings/module/conversions.hpp"

#include "core/text.hpp"

#include <pybind11/numpy.h>

namespace kernhost::python {

namespace {

/// The usual spellings, which then need no NumPy.
std::optional<DType> dtype_named(const py::handle& name) {
    if (!py::isinstance<py::str>(name)) return std::nullopt;
    for (const char kind : std::string_view("fiub")) {
        for (std::size_t size = kind == 'f' ? 2 : 1; size <= (kind == 'b' ? 1 : 8); size *= 2) {
            const DType dtype{kind, size};
            if (PyUnicode_CompareWithASCIIString(name.ptr(), dtype.name().c_str()) == 0)
                return dtype;
        }
    }
    return std::nullopt;
}

} // namespace

DType to_dtype(const py::handle& dtype) {
    if (const auto named = dtype_named(dtype)) return *named;
    const auto found = py::dtype::from_args(py::reinterpret_borrow<py::object>(dtype));
    const DType result{found.kind(), static_cast<std::size_t>(found.itemsize())};
    const std::size_t max_size = result.kind == 'c' ? 16 : 8;
    if (std::string_view("biufc").find(result.kind) == std::string_view::npos ||
        found.byteorder() == '>' || result.size > max_size) {
        throw py::type_error(formatted("a device array holds numbers or bools, not {}",
                                       std::string(py::str(py::handle(found)))));
    }
    return result;
}

py::object from_dtype(DType dtype) { return py::dtype(dtype.kind + std::to_string(dtype.size)); }

std::int64_t to_integer(const py::handle& value) {
    if (PyLong_CheckExact(value.ptr())) {
        const auto* exact = reinterpret_cast<PyLongObject*>(value.ptr());
        if (PyUnstable_Long_IsCompact(exact) != 0) return PyUnstable_Long_CompactValue(exact);
    }
    const auto integer = PyNumber_AsSsize_t(value.ptr(), PyExc_OverflowError);
    if (integer == -1 && PyErr_Occurred() != nullptr) throw py::error_already_set();
    return integer;
}

Shape to_shape(const py::handle& shape) {
    if (!py::isinstance<py::iterable>(shape)) return {to_integer(shape)};
    Shape sizes;
    for (const auto& size : shape) sizes.push_back(to_integer(size));
    return sizes;
}

py::tuple from_shape(const Shape& shape) {
    py::tuple sizes(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) sizes[axis] = shape[axis];
    return sizes;
}

std::string type_name(const py::handle& value) {
    return py::str(py::type::handle_of(value).attr("__name__"));
}

namespace {

std::int64_t offset_of(const Array& array, std::size_t axis, std::int64_t position) {
    const auto size = array.shape[axis];
    if (position < -size || position >= size) {
        throw py::index_error(
            formatted("index {} is outside axis {}, of size {}", position, axis, size));
    }
    return (position < 0 ? position + size : position) * array.strides[axis];
}

} // namespace

Array indexed(const Array& array, const py::handle& index) {
    const auto items = py::isinstance<py::tuple>(index) ? py::reinterpret_borrow<py::tuple>(index)
                                                        : py::tuple(py::make_tuple(index));
    std::size_t named_axes = 0;
    std::size_t ellipses = 0;
    for (const auto& item : items) {
        if (!item.is_none()) ++(item.ptr() == Py_Ellipsis ? ellipses : named_axes);
    }
    if (named_axes > array.shape.size() || ellipses > 1) {
        throw py::index_error(
            formatted("too many indices for an array of shape {}", shape_text(array.shape)));
    }

    Array view{.buffer = array.buffer, .address = array.address, .dtype = array.dtype};
    std::size_t axis = 0;
    const auto add_axis = [&](std::int64_t size, std::int64_t stride) {
        view.shape.push_back(size);
        view.strides.push_back(stride);
    };
    const auto keep_axes = [&](std::size_t count) {
        for (; count > 0; --count, ++axis) add_axis(array.shape[axis], array.strides[axis]);
    };
    for (const auto& item : items) {
        if (item.is_none()) {
            add_axis(1, 0);
        } else if (item.ptr() == Py_Ellipsis) {
            keep_axes(array.shape.size() - named_axes);
        } else if (py::isinstance<py::slice>(item)) {
            Py_ssize_t start = 0;
            Py_ssize_t stop = 0;
            Py_ssize_t step = 0;
            if (PySlice_Unpack(item.ptr(), &start, &stop, &step) < 0) throw py::error_already_set();
            const auto length = PySlice_AdjustIndices(array.shape[axis], &start, &stop, step);
            if (length > 0) view.address += start * array.strides[axis];
            add_axis(length, array.strides[axis++] * (length > 1 ? step : 1));
        } else if (PyIndex_Check(item.ptr()) != 0 && !py::isinstance<py::bool_>(item)) {
            view.address += offset_of(array, axis++, to_integer(item));
        } else {
            throw py::index_error(
                formatted("a device array takes integers, slices, ... and None as indices, not {}",
                          type_name(item)));
        }
    }
    keep_axes(array.shape.size() - axis);
    if (view.shape.size() > max_dimensions) throw py::index_error("too many new axes");
    return view;
}

} // namespace kernhost::python
