#include "bindings/driver/pointers.hpp"
#include "bindings/module/conversions.hpp"
#include "bindings/module/held_by.hpp"
#include "bindings/module/submission.hpp"

namespace kernhost::python::driver {
namespace {

std::size_t to_size(const py::handle& value, std::string_view routine) {
    const auto size = to_integer(value);
    if (size < 0) fail(status::invalid_value, routine, formatted("a size cannot be {}", size));
    return size;
}

/// Whether it is a kh.Array such as `boxes[:, 0]`, in which no element follows another.
bool is_scattered(const py::handle& memory) {
    const auto* array = held_by<ScriptArray>(memory);
    if (array == nullptr || array->view.count() <= 1) return false;
    const auto& view = array->view;
    for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
        if (view.shape[axis] > 1 && std::cmp_equal(view.strides[axis], view.dtype.size))
            return false;
    }
    return true;
}

/// One end of a copy, or the target of a fill.
class End : Immovable {
public:
    /// `description` holds the memory, whether it is the host's, an offset into it and the pitch.
    End(Session& session, std::string_view routine, const py::tuple& description, Access access)
        : session_(session), routine_(routine), access_(access),
          offset_(to_size(description[2], routine)), pitch_(to_size(description[3], routine)) {
        const py::object memory = description[0];
        if (!description[1].cast<bool>()) {
            pointer_ = required_pointer(session, memory);
            is_scattered_ = is_scattered(memory);
            return;
        }
        forbid_while_recording("copy to or from the host");
        host_.emplace(memory, access);
        pointer_ = {.address = host_->address(), .room = host_->bytes().size()};
    }

    [[nodiscard]] DevicePtr address() const { return pointer_.address + offset_; }
    [[nodiscard]] std::size_t pitch() const { return pitch_; }
    [[nodiscard]] std::size_t host_size() const { return host_ ? host_->bytes().size() : 0; }

    /// Checks that the rows fit, and adds the memory to the operands.
    void prepare(std::size_t row_bytes, std::size_t rows, std::vector<Operand>& operands) const {
        check(row_bytes, rows);
        const auto& buffer = pointer_.buffer;
        if (!buffer) return;
        // A replay moves a launch's pointers to the frame at hand, but not a copy's.
        if (!AddressBook::manages(buffer)) {
            forbid_while_recording("use memcpy or memset on memory that PyCUDA did not allocate");
        }
        if (on_same_device(*pointer_.context, *session_.context())) {
            operands.push_back({buffer, access_});
        } else {
            session_.attempt_blocking(routine_, [&] { buffer->wait(); });
        }
    }

private:
    void check(std::size_t row_bytes, std::size_t rows) const {
        if (rows > 1 && pitch_ < row_bytes) {
            refuse(formatted("has a pitch of {}, for rows of {} bytes", pitch_, row_bytes));
        }
        std::size_t end = 0;
        if (__builtin_mul_overflow(rows - 1, pitch_, &end) ||
            __builtin_add_overflow(end, offset_ + row_bytes, &end)) {
            refuse("cannot be that large");
        }
        if (is_scattered_ && pointer_.elements && row_bytes > pointer_.elements->size) {
            refuse("is a view with gaps; use its copy(), or assign to it with view[...] = values");
        }
        if (pointer_.read_only && access_ == Access::write) refuse("is read-only");
        if (pointer_.room && end > *pointer_.room) {
            refuse(formatted("has {} bytes, but {} are needed", *pointer_.room, end));
        }
        if (!pointer_.room && !session_.device().reaches(pointer_.address)) {
            refuse(formatted("at {:#x} is not device memory", pointer_.address));
        }
    }

    [[noreturn]] void refuse(std::string_view problem) const {
        const std::string_view role = access_ == Access::write ? "destination" : "source";
        fail(status::invalid_value, routine_,
             formatted("invalid argument: the {} {}", role, problem));
    }

    Session& session_;
    std::string_view routine_;
    Access access_;
    std::size_t offset_;
    std::size_t pitch_;
    std::optional<HostBytes> host_;
    DevicePointer pointer_;
    bool is_scattered_ = false;
};

/// With no `width`, the host's end gives it.
void copy(std::string_view routine, const py::tuple& to, const py::tuple& from,
          const py::handle& width, const py::handle& height, const py::handle& stream, bool wait) {
    auto& session = Session::current();
    const End destination(session, routine, to, Access::write);
    const End source(session, routine, from, Access::read);
    const auto row_bytes =
        width.is_none() ? destination.host_size() + source.host_size() : to_size(width, routine);
    const auto rows = to_size(height, routine);
    if (row_bytes == 0 || rows == 0) return;
    if (wait) forbid_while_recording("wait for the device");

    Operation operation{Copy{destination.address(), source.address(), row_bytes, rows,
                             destination.pitch(), source.pitch()}};
    destination.prepare(row_bytes, rows, operation.operands);
    source.prepare(row_bytes, rows, operation.operands);
    const auto used = session.attempt(
        routine, [&] { return submit_to(session.device(), session.queue(), stream, operation); });
    if (wait) session.attempt_blocking(routine, [&] { used->synchronize(); });
}

void fill(std::string_view routine, const py::tuple& to, std::uint32_t value, unsigned value_bytes,
          const py::handle& width, const py::handle& height, const py::handle& stream) {
    auto& session = Session::current();
    const End destination(session, routine, to, Access::write);
    const auto row_bytes = to_size(width, routine);
    const auto rows = to_size(height, routine);
    if (row_bytes == 0 || rows == 0) return;
    if ((destination.address() | destination.pitch()) % value_bytes != 0) {
        fail(
            status::invalid_value, routine,
            formatted("invalid argument: the destination is not aligned to {} bytes", value_bytes));
    }
    Operation operation{
        Fill{destination.address(), row_bytes, value, value_bytes, rows, destination.pitch()}};
    destination.prepare(row_bytes, rows, operation.operands);
    session.attempt(routine,
                    [&] { submit_to(session.device(), session.queue(), stream, operation); });
}

} // namespace

void bind_copies(py::module_& module) {
    module.def("driver_copy", &copy);
    module.def("driver_fill", &fill);
}

} // namespace kernhost::python::driver
