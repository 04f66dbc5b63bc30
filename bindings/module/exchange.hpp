#pragma once

#include "bindings/module/script_objects.hpp"

// Sharing arrays with other libraries, without a copy: DLPack and __cuda_array_interface__.

namespace kernhost::python {

py::dict export_cuda_interface(const ScriptArray& array);
py::tuple dlpack_device(const Context& context);
py::capsule export_dlpack(const ScriptArray& array, const py::object& stream, bool versioned);

/// How long an imported array is wanted. A stream that its owner names may not outlive the call.
enum class Borrow : std::uint8_t { for_one_call, for_good };

/// A view of a kh.Array or another library's array. Empty if `object` is neither, or is host
/// memory while the device is a GPU.
std::optional<ScriptArray> import_array(const std::shared_ptr<Context>& context,
                                        const py::handle& object, Borrow borrow);

} // namespace kernhost::python
