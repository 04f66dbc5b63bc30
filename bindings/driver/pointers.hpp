#pragma once

#include "bindings/driver/session.hpp"

namespace kernhost::python::driver {

/// pycuda.driver.DeviceAllocation
struct DeviceAllocation {
    /// Raises once it has been freed.
    [[nodiscard]] const ScriptArray& memory() const;

    std::optional<ScriptArray> held;
};

/// A place in the device's memory, with as much as is known of it.
struct DevicePointer {
    DevicePtr address = 0;
    /// Null for an address from elsewhere.
    std::shared_ptr<Buffer> buffer;
    /// Null when the buffer is.
    const Context* context = nullptr;
    /// The bytes from the address to the end of its memory.
    std::optional<std::size_t> room;
    std::optional<DType> elements;
    bool read_only = false;
};

/// Whether a plain address is looked up among the session's allocations.
enum class Lookup : std::uint8_t { no, yes };

/// From an allocation, any library's device array, a pinned or managed ndarray, or an address.
std::optional<DevicePointer> find_pointer(Session& session, const py::handle& value, Lookup lookup);
/// As `find_pointer`, but raises TypeError.
DevicePointer required_pointer(Session& session, const py::handle& value);

/// The kind and size of an ndarray's or a GPUArray's elements.
DType elements_of(const py::handle& array);

/// NumPy's kind for one of its scalars, such as 'f'; 0 for any other value.
char numpy_kind(const py::handle& value);

/// Null if there is no such attribute. Unlike `py::getattr`, it lets other errors through.
py::object optional_attribute(const py::handle& object, const py::handle& name);

/// The bytes of a contiguous Python buffer, while this lives.
class HostBytes : Immovable {
public:
    HostBytes(const py::handle& object, Access access);
    ~HostBytes() { PyBuffer_Release(&view_); }

    [[nodiscard]] std::span<const std::byte> bytes() const {
        return {static_cast<const std::byte*>(view_.buf), static_cast<std::size_t>(view_.len)};
    }
    [[nodiscard]] DevicePtr address() const { return reinterpret_cast<DevicePtr>(view_.buf); }

private:
    Py_buffer view_{};
};

} // namespace kernhost::python::driver
