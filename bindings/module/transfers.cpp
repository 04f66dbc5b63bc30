#include "bindings/module/transfers.hpp"

#include "bindings/module/conversions.hpp"
#include "bindings/module/exchange.hpp"
#include "core/text.hpp"

#include <pybind11/numpy.h>

namespace kernhost::python {
namespace {

/// Happens now, even while recording: the values are constants of the recording.
ScriptArray upload_now(const std::shared_ptr<Context>& context, const py::handle& values,
                       const py::handle& dtype) {
    const py::array host = py::module_::import("numpy").attr("asarray")(values, dtype, "C");
    auto array =
        empty_array(context, {host.shape(), host.shape() + host.ndim()}, to_dtype(host.dtype()));
    const auto& view = array.view;
    if (view.count() == 0) return array;
    if (auto* recording = current_recording()) recording->copied_into.insert(view.buffer);
    // The driver has read pageable memory by the time that it returns; pinned memory it has not.
    const Copy copy{view.address, reinterpret_cast<DevicePtr>(host.data()), view.bytes()};
    const bool may_be_pinned = !host.owndata();
    const auto stream = current_queue(*context).stream();
    without_gil([&] {
        run_operation(stream, {copy, {{view.buffer}}});
        if (may_be_pinned) stream->synchronize();
    });
    return array;
}

void copy_on_device(Context& context, const Array& destination, const Array& source) {
    if (auto* recording = current_recording()) recording->copied_into.insert(destination.buffer);
    auto queue = current_queue(context);
    without_gil([&] { context.copies.copy(queue, destination, source); });
}

Array broadcast(Array source, const Shape& shape) {
    const auto given = source.shape;
    while (source.shape.size() > shape.size() && source.shape.front() == 1) source = source.row(0);
    bool fits = source.shape.size() <= shape.size();
    if (fits) {
        const auto missing = shape.size() - source.shape.size();
        source.shape.insert(source.shape.begin(), missing, 1);
        source.strides.insert(source.strides.begin(), missing, 0);
    }
    for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
        if (source.shape[axis] == shape[axis]) continue;
        fits = source.shape[axis] == 1;
        source.strides[axis] = 0;
    }
    if (!fits) {
        throw py::value_error(formatted("values of shape {} do not fit an array of shape {}",
                                        shape_text(given), shape_text(shape)));
    }
    source.shape = shape;
    return source;
}

/// Judged by address, since another library's view of our memory has a Buffer of its own.
bool may_overlap(const Array& one, const Array& other) {
    const auto [one_start, one_end] = extent_of(one);
    const auto [other_start, other_end] = extent_of(other);
    return one_start < other_end && other_start < one_end;
}

} // namespace

ScriptArray empty_array(const std::shared_ptr<Context>& context, const Shape& shape, DType dtype) {
    auto view =
        without_gil([&] { return allocate_array(*context->resources.memory, shape, dtype); });
    if (auto* recording = current_recording()) recording->temporaries.insert(view.buffer);
    return {context, std::move(view)};
}

ScriptArray zeroed_array(const std::shared_ptr<Context>& context, const Shape& shape, DType dtype) {
    auto array = empty_array(context, shape, dtype);
    const auto& view = array.view;
    auto queue = current_queue(*context);
    if (view.count() > 0) {
        without_gil([&] { queue.submit({Fill{view.address, view.bytes()}, {{view.buffer}}}); });
    }
    return array;
}

ScriptArray uploaded_array(const std::shared_ptr<Context>& context, const py::handle& values,
                           const py::handle& dtype) {
    auto array = upload_now(context, values, dtype);
    if (auto* recording = current_recording(); recording != nullptr && array.view.count() > 0) {
        // If the stage goes on to change the array, each replay must start from these values.
        recording->restores.insert(recording->operations.size());
        copy_on_device(*context, array.view, upload_now(context, values, dtype).view);
    }
    return array;
}

ScriptArray copied_array(const ScriptArray& array) {
    auto copy = empty_array(array.context, array.view.shape, array.view.dtype);
    copy_on_device(*array.context, copy.view, array.view);
    return copy;
}

py::object downloaded_array(const ScriptArray& array) {
    forbid_while_recording("read an array's values, as numpy() does");
    const auto packed = array.view.contiguous() ? array : copied_array(array);
    const auto& view = packed.view;
    py::array host(py::dtype(from_dtype(view.dtype)), view.shape);
    if (view.count() == 0) return host;
    const Copy copy{reinterpret_cast<DevicePtr>(host.mutable_data()), view.address, view.bytes()};
    const auto stream = current_queue(*array.context).stream();
    without_gil([&] {
        run_operation(stream, {copy, {{view.buffer, Access::read}}});
        stream->synchronize();
    });
    return host;
}

void assign(const ScriptArray& destination, const py::handle& values) {
    if (destination.read_only) throw py::value_error("the array is read-only");
    const auto& context = destination.context;
    const auto& view = destination.view;
    // NumPy's arrays are host values on both devices, and so are cast as NumPy would cast them.
    auto on_device = py::isinstance<py::array>(values)
                         ? std::nullopt
                         : import_array(context, values, Borrow::for_good);
    const auto source =
        on_device ? *on_device : upload_now(context, values, from_dtype(view.dtype));
    if (source.view.dtype != view.dtype) {
        throw py::type_error(formatted("cannot copy {} values on the device into a {} array",
                                       source.view.dtype.name(), view.dtype.name()));
    }
    const auto apart = may_overlap(view, source.view) ? copied_array(source) : source;
    copy_on_device(*context, view, broadcast(apart.view, view.shape));
}

std::pair<DevicePtr, DevicePtr> extent_of(const Array& array) {
    std::pair ends{array.address, array.address + array.dtype.size};
    for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
        const auto reach = (array.shape[axis] - 1) * array.strides[axis];
        (reach < 0 ? ends.first : ends.second) += reach;
    }
    return ends;
}

} // namespace kernhost::python
