#include "bindings/module/conversions.hpp"
#include "bindings/module/dlpack_types.hpp"
#include "bindings/module/exchange.hpp"
#include "bindings/module/transfers.hpp"
#include "core/log.hpp"
#include "device/cpu/allocations.hpp"

namespace kernhost::python {
namespace {

/// Another library's memory. Its owner would reuse it at once, so it goes back only when our
/// work on it has finished.
class ForeignBuffer final : public Buffer {
public:
    ForeignBuffer(std::shared_ptr<Context> context, const Array& view,
                  std::shared_ptr<py::object> owner)
        : Buffer(context->resources.device, view.address, 0), context_(std::move(context)),
          owner_(std::move(owner)) {
        if (!context_->debug || context_->on_gpu() || view.count() == 0) return;
        const auto [start, end] = extent_of(view);
        declared_ = cpu::declare_allocation(start, end - start);
    }

    ~ForeignBuffer() override {
        try {
            // The peer has been made to wait for every use, so its position stands for them all.
            const auto peer = take_uses().writer;
            if (!peer || !context_->on_gpu()) return;
            auto finished = context_->device().make_event();
            peer->record(*finished);
            context_->deferred_releases.add(std::move(finished), std::move(owner_));
        } catch (const std::exception& error) {
            log::debug("while returning an array: {}", std::string_view(error.what()));
        }
    }

private:
    std::shared_ptr<Context> context_;
    std::shared_ptr<py::object> owner_;
    std::shared_ptr<void> declared_;
};

ScriptArray wrap(const std::shared_ptr<Context>& context, Array view, py::object owner,
                 bool read_only, const std::shared_ptr<Stream>& peer) {
    if (view.shape.size() > max_dimensions) {
        throw py::type_error(formatted("an array has at most {} dimensions", max_dimensions));
    }
    if (view.strides.empty()) view.strides = contiguous_strides(view.shape, view.dtype);
    view.buffer = std::make_shared<ForeignBuffer>(context, view, share(std::move(owner)));
    view.buffer->share_with(peer);
    return {context, std::move(view), read_only};
}

ScriptArray from_cuda_interface(const std::shared_ptr<Context>& context, const py::handle& object,
                                const py::dict& interface, Borrow borrow) {
    const auto optional = [&](const char* key) { return interface.attr("get")(key); };
    if (!optional("mask").is_none()) throw py::type_error("masked arrays cannot be shared");
    const py::tuple data = interface["data"];
    const Array view{.address = data[0].cast<DevicePtr>(),
                     .shape = to_shape(interface["shape"]),
                     .strides =
                         optional("strides").is_none() ? Shape{} : to_shape(optional("strides")),
                     .dtype = to_dtype(interface["typestr"])};

    auto peer = context->legacy_stream;
    if (const auto handle = optional("stream"); !handle.is_none() && to_integer(handle) > 1) {
        auto named = context->device().borrow_stream(to_integer(handle));
        if (borrow == Borrow::for_one_call) {
            peer = std::move(named);
        } else {
            peer->wait(*named);
        }
    }
    return wrap(context, view, py::reinterpret_borrow<py::object>(object), data[1].cast<bool>(),
                peer);
}

template <class Managed>
ScriptArray from_capsule(const std::shared_ptr<Context>& context, const py::handle& capsule) {
    auto* managed =
        static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), capsule_name<Managed>));
    if (managed == nullptr) throw py::error_already_set();
    PyCapsule_SetName(capsule.ptr(), used_capsule_name<Managed>);
    py::capsule owner(managed, [](void* pointer) {
        auto* held = static_cast<Managed*>(pointer);
        if (held->deleter != nullptr) held->deleter(held);
    });
    bool read_only = false;
    if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
        if (managed->version.major != 1) throw py::buffer_error("only DLPack 1 is understood");
        read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
    }

    const auto& tensor = managed->dl_tensor;
    const auto dtype = from_dlpack(tensor.dtype);
    if (!dtype) throw py::type_error("the array's element type is not one that NumPy has");
    Array view{.address = reinterpret_cast<DevicePtr>(tensor.data) + tensor.byte_offset,
               .shape = {tensor.shape, tensor.shape + tensor.ndim},
               .dtype = *dtype};
    if (tensor.strides != nullptr) {
        for (const auto stride : std::span(tensor.strides, tensor.ndim)) {
            view.strides.push_back(stride * static_cast<std::int64_t>(dtype->size));
        }
    }
    return wrap(context, view, std::move(owner), read_only, context->legacy_stream);
}

std::optional<ScriptArray> from_dlpack_object(const std::shared_ptr<Context>& context,
                                              const py::handle& object) {
    const py::tuple where = object.attr("__dlpack_device__")();
    const auto type = to_integer(where[0]);
    const auto ours = dlpack_device_of(*context);
    if (context->on_gpu() && (type == kDLCPU || type == kDLCUDAHost)) return std::nullopt;
    const bool is_shared = type == (context->on_gpu() ? kDLCUDAManaged : kDLCUDAHost);
    if (!is_shared && (type != ours.device_type || to_integer(where[1]) != ours.device_id)) {
        throw py::type_error(formatted("this {} is on another device", type_name(object)));
    }

    // The producer orders the legacy stream after its own work, and our uses follow that stream.
    py::dict options;
    if (context->on_gpu()) options["stream"] = context->legacy_stream->handle();
    py::object capsule;
    try {
        capsule =
            object.attr("__dlpack__")(py::arg("max_version") = py::make_tuple(1, 0), **options);
    } catch (const py::error_already_set& error) {
        if (!error.matches(PyExc_TypeError)) throw;
        capsule = object.attr("__dlpack__")(**options); // From before DLPack 1.
    }
    if (PyCapsule_IsValid(capsule.ptr(), capsule_name<DLManagedTensor>) != 0) {
        return from_capsule<DLManagedTensor>(context, capsule);
    }
    return from_capsule<DLManagedTensorVersioned>(context, capsule);
}

} // namespace

std::optional<ScriptArray> import_array(const std::shared_ptr<Context>& context,
                                        const py::handle& object, Borrow borrow) {
    if (py::isinstance<ScriptArray>(object)) {
        const auto& array = object.cast<const ScriptArray&>();
        require_same_device(*context, *array.context, "the array");
        return array;
    }
    const bool has_dlpack = py::hasattr(object, "__dlpack__");
    if (context->on_gpu()) {
        // Preferred when it names a stream, which can then be held back too; torch's names none.
        const auto interface = py::getattr(object, "__cuda_array_interface__", py::none());
        if (!interface.is_none() && (!has_dlpack || !interface.attr("get")("stream").is_none())) {
            return from_cuda_interface(context, object, interface, borrow);
        }
    }
    return has_dlpack ? from_dlpack_object(context, object) : std::nullopt;
}

} // namespace kernhost::python
