#include "bindings/driver/pointers.hpp"

#include "bindings/module/conversions.hpp"
#include "bindings/module/exchange.hpp"

#include <pybind11/gil_safe_call_once.h>
#include <pybind11/numpy.h>

namespace kernhost::python::driver {
namespace {

/// Looked up once, since every argument of every launch is compared with them.
struct Vocabulary {
    static py::object interned(const char* name) {
        return py::reinterpret_steal<py::object>(PyUnicode_InternFromString(name));
    }

    py::module_ numpy = py::module_::import("numpy");
    py::object generic = numpy.attr("generic");
    py::object ndarray = numpy.attr("ndarray");
    py::object allocation = py::type::of<DeviceAllocation>();
    py::object array = py::type::of<ScriptArray>();
    py::object memory = interned("_memory");
    py::object dtype = interned("dtype");
};

const Vocabulary& vocabulary() {
    PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<Vocabulary> stored;
    return stored.call_once_and_store_result([] { return Vocabulary{}; }).get_stored();
}

bool is_a(const py::handle& value, const py::handle& type) {
    return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

DevicePointer pointer_into(const ScriptArray& array, std::optional<DType> elements) {
    const auto& view = array.view;
    DevicePointer pointer{.address = view.address,
                          .buffer = view.buffer,
                          .context = array.context.get(),
                          .elements = elements,
                          .read_only = array.read_only};
    if (const auto size = view.buffer->size(); size > 0) {
        pointer.room = size - (view.address - view.buffer->address());
    } else if (view.contiguous()) { // Another library's buffer has no size.
        pointer.room = view.bytes();
    }
    return pointer;
}

DevicePointer pointer_at(Session& session, const py::handle& number, Lookup lookup) {
    DevicePointer pointer{.address = static_cast<DevicePtr>(to_integer(number))};
    if (lookup == Lookup::yes) pointer.buffer = session.addresses().find(pointer.address);
    if (pointer.buffer) {
        pointer.context = session.context().get();
        pointer.room = pointer.buffer->size() - (pointer.address - pointer.buffer->address());
    }
    return pointer;
}

/// Empty unless the array lies in pinned or managed memory.
std::optional<DevicePointer> pointer_into_host_memory(const py::array& array) {
    py::object owner = array;
    while (is_a(owner, vocabulary().ndarray)) owner = owner.attr("base");
    if (!py::hasattr(owner, "get_device_pointer")) return std::nullopt;
    const HostBytes whole(owner, Access::read);
    const auto offset = reinterpret_cast<DevicePtr>(array.data()) - whole.address();
    return DevicePointer{.address = owner.attr("get_device_pointer")().cast<DevicePtr>() + offset,
                         .room = whole.bytes().size() - offset,
                         .elements = elements_of(array)};
}

std::optional<DevicePointer> foreign_pointer(Session& session, const py::handle& value,
                                             Lookup lookup) {
    if (const auto array = import_array(session.context(), value, Borrow::for_good)) {
        return pointer_into(*array, array->view.dtype);
    }
    // On the cpu device, a program's own class may still describe our memory this way.
    if (const auto interface = py::getattr(value, "__cuda_array_interface__", py::none());
        !interface.is_none()) {
        return pointer_at(session, py::tuple(interface["data"])[0], lookup);
    }
    if (const auto inner = py::getattr(value, "gpudata", py::none()); !inner.is_none()) {
        return find_pointer(session, inner, lookup);
    }
    const bool is_array = py::hasattr(value, "__dlpack__");
    if (PyIndex_Check(value.ptr()) != 0 && !is_array) return pointer_at(session, value, lookup);
    return std::nullopt;
}

} // namespace

const ScriptArray& DeviceAllocation::memory() const {
    if (!held) fail(status::invalid_handle, "device_allocation", "it has already been freed");
    return *held;
}

std::optional<DevicePointer> find_pointer(Session& session, const py::handle& value,
                                          Lookup lookup) {
    const auto& known = vocabulary();
    if (PyLong_Check(value.ptr())) return pointer_at(session, value, lookup);
    if (is_a(value, known.allocation)) {
        return pointer_into(value.cast<const DeviceAllocation&>().memory(), std::nullopt);
    }
    if (is_a(value, known.array)) {
        const auto& array = value.cast<const ScriptArray&>();
        return pointer_into(array, array.view.dtype);
    }
    if (const auto memory = optional_attribute(value, known.memory);
        memory && is_a(memory, known.array)) { // A GPUArray.
        return pointer_into(memory.cast<const ScriptArray&>(), elements_of(value));
    }
    if (const char kind = numpy_kind(value); kind != 0) {
        if (kind != 'i' && kind != 'u') return std::nullopt;
        return pointer_at(session, value, lookup);
    }
    if (is_a(value, known.ndarray)) {
        return pointer_into_host_memory(py::reinterpret_borrow<py::array>(value));
    }
    return foreign_pointer(session, value, lookup);
}

DevicePointer required_pointer(Session& session, const py::handle& value) {
    if (auto pointer = find_pointer(session, value, Lookup::yes)) return std::move(*pointer);
    throw py::type_error(formatted("a value of type {} is not device memory; pass an allocation, a "
                                   "GPUArray or an address",
                                   type_name(value)));
}

DType elements_of(const py::handle& array) {
    const py::dtype dtype = array.attr(vocabulary().dtype);
    return {.kind = dtype.kind(), .size = static_cast<std::size_t>(dtype.itemsize())};
}

char numpy_kind(const py::handle& value) {
    return is_a(value, vocabulary().generic) ? elements_of(value).kind : '\0';
}

py::object optional_attribute(const py::handle& object, const py::handle& name) {
    PyObject* found = nullptr;
    if (_PyObject_LookupAttr(object.ptr(), name.ptr(), &found) < 0) throw py::error_already_set();
    return py::reinterpret_steal<py::object>(found);
}

HostBytes::HostBytes(const py::handle& object, Access access) {
    const int flags = PyBUF_ANY_CONTIGUOUS | (access == Access::write ? PyBUF_WRITABLE : 0);
    if (PyObject_GetBuffer(object.ptr(), &view_, flags) != 0) throw py::error_already_set();
}

} // namespace kernhost::python::driver
