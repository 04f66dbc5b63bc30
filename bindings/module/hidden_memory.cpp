#include "bindings/module/hidden_memory.hpp"

#include "bindings/module/held_by.hpp"

#include <cstring>

namespace kernhost::python {
namespace {

/// A parameter that is declared as floats or as narrow integers is taken at its word.
bool has_room_for_addresses(const Parameter& parameter) {
    return !parameter.dtype ||
           (parameter.dtype->kind != 'f' && parameter.dtype->size >= sizeof(DevicePtr));
}

bool holds_an_address(const Device& device, std::span<const std::byte> bytes) {
    for (DevicePtr word = 0; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
        std::memcpy(&word, bytes.data(), sizeof word);
        if (word != 0 && device.reaches(word)) return true;
    }
    return false;
}

/// The host cannot look into an array. But one that only the stage's own kernels have filled holds
/// no address that they were not given.
bool may_hold_addresses(const Array& array, const Recording& recording) {
    if (array.dtype.kind == 'f') return false;
    return !recording.temporaries.contains(array.buffer) ||
           recording.copied_into.contains(array.buffer);
}

} // namespace

bool uses_only_operands(const Device& device, const Recording& recording,
                        const KernelSignature& signature, std::span<PyObject* const> values,
                        std::span<const std::byte> arguments) {
    if (!signature.has_no_globals) return false;
    for (std::size_t position = 0; position < values.size(); ++position) {
        const py::handle value = values[position];
        const auto& parameter = signature.parameters[position];
        if (value.is_none() || py::isinstance<ScriptImage>(value) ||
            py::isinstance<ScriptImageTable>(value)) {
            continue;
        }
        if (const auto* array = held_by<ScriptArray>(value)) {
            if (has_room_for_addresses(parameter) && may_hold_addresses(array->view, recording)) {
                return false;
            }
            continue;
        }
        // It is a raw address, or another library's array.
        if (parameter.kind == Parameter::Kind::pointer) return false;
        if (has_room_for_addresses(parameter) &&
            holds_an_address(device, arguments.subspan(parameter.offset, parameter.size))) {
            return false;
        }
    }
    return true;
}

} // namespace kernhost::python
