#pragma once

#include <pybind11/pybind11.h>

namespace kernhost::python {

/// The C++ object in an instance of its bound class, or null for anything else. It is for launches,
/// where pybind11's own cast would look the type up by name for every argument.
template <class Bound> Bound* held_by(const pybind11::handle& value) {
    static const auto* const bound = pybind11::detail::get_type_info(typeid(Bound), true);
    if (Py_TYPE(value.ptr()) != bound->type) {
        return PyObject_TypeCheck(value.ptr(), bound->type) != 0 ? value.cast<Bound*>() : nullptr;
    }
    auto* instance = reinterpret_cast<pybind11::detail::instance*>(value.ptr());
    if (instance->simple_layout) return static_cast<Bound*>(instance->simple_value_holder[0]);
    return instance->get_value_and_holder(bound).template value_ptr<Bound>();
}

} // namespace kernhost::python
