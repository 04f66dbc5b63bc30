#include "bindings/module/conversions.hpp"
#include "bindings/module/dlpack_types.hpp"
#include "bindings/module/exchange.hpp"

namespace kernhost::python {
namespace {

constexpr std::string_view exporting = "hand an array to another library";

/// From here on, our work on the array and the legacy stream's take turns.
std::shared_ptr<Stream> share_with_legacy_stream(const ScriptArray& array) {
    const auto& context = *array.context;
    auto stream = current_queue(context).stream();
    without_gil([&] {
        array.view.buffer->begin_use(stream, Access::write);
        array.view.buffer->share_with(context.legacy_stream);
    });
    return stream;
}

/// Keeps the memory, and what the tensor points to, until the consumer calls the deleter.
template <class Managed> struct Exported : Immovable {
    Exported(const ScriptArray& array, bool on_untracked_stream)
        : view(array.view), hold(array.hold), untracked(on_untracked_stream) {
        for (auto& stride : view.strides) {
            if (stride % static_cast<std::int64_t>(view.dtype.size) != 0) {
                throw py::buffer_error("DLPack needs strides that are whole elements");
            }
            stride /= static_cast<std::int64_t>(view.dtype.size);
        }
        managed.dl_tensor = {.data = reinterpret_cast<void*>(view.count() > 0 ? view.address : 0),
                             .device = dlpack_device_of(*array.context),
                             .ndim = static_cast<std::int32_t>(view.shape.size()),
                             .dtype = to_dlpack(view.dtype),
                             .shape = view.shape.data(),
                             .strides = view.strides.data()};
        managed.manager_ctx = this;
        managed.deleter = [](Managed* self) { delete static_cast<Exported*>(self->manager_ctx); };
        if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
            managed.version = {1, 0};
            managed.flags = array.read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
        }
        if (untracked) view.buffer->begin_untracked_loan();
    }
    ~Exported() {
        if (untracked) view.buffer->end_untracked_loan();
    }

    Managed managed{}; // NOLINT(bugprone-invalid-enum-default-initialization): set before use.
    Array view;
    Hold hold;
    bool untracked;
};

template <class Managed> py::capsule make_capsule(const ScriptArray& array, bool untracked) {
    auto exported = std::make_unique<Exported<Managed>>(array, untracked);
    const PyCapsule_Destructor free_if_unused = [](PyObject* capsule) {
        if (PyCapsule_IsValid(capsule, capsule_name<Managed>) == 0) return;
        auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, capsule_name<Managed>));
        managed->deleter(managed);
    };
    return py::capsule(&exported.release()->managed, capsule_name<Managed>, free_if_unused);
}

} // namespace

py::dict export_cuda_interface(const ScriptArray& array) {
    if (!array.context->on_gpu()) {
        throw py::attribute_error("an array on the cpu device has no __cuda_array_interface__; "
                                  "use DLPack");
    }
    forbid_while_recording(exporting);
    share_with_legacy_stream(array);
    const auto& view = array.view;
    py::dict interface;
    interface["version"] = 3;
    interface["shape"] = from_shape(view.shape);
    interface["strides"] = view.contiguous() ? py::object(py::none()) : from_shape(view.strides);
    interface["typestr"] = from_dtype(view.dtype).attr("str");
    interface["data"] = py::make_tuple(view.count() > 0 ? view.address : 0, array.read_only);
    // The legacy stream now follows all our work on the array, and unlike a lane's it never goes.
    interface["stream"] = array.context->legacy_stream->handle();
    return interface;
}

py::tuple dlpack_device(const Context& context) {
    const auto device = dlpack_device_of(context);
    return py::make_tuple(static_cast<int>(device.device_type), device.device_id);
}

py::capsule export_dlpack(const ScriptArray& array, const py::object& stream, bool versioned) {
    forbid_while_recording(exporting);
    if (array.read_only && !versioned) {
        throw py::buffer_error(
            "a read-only array needs DLPack 1, which can say so; give its copy()");
    }
    bool untracked = false;
    if (array.context->on_gpu()) {
        const auto ours = share_with_legacy_stream(array);
        // None and 1 are the legacy stream, as is torch's 0. With -1 the consumer does the
        // ordering.
        const auto wanted = stream.is_none() ? 1 : to_integer(stream);
        untracked = wanted > 1 && std::cmp_not_equal(wanted, ours->handle());
        if (untracked) array.context->device().borrow_stream(wanted)->wait(*ours);
    }
    return versioned ? make_capsule<DLManagedTensorVersioned>(array, untracked)
                     : make_capsule<DLManagedTensor>(array, untracked);
}

} // namespace kernhost::python
