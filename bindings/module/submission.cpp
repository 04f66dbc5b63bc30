#include "bindings/module/submission.hpp"

#include "bindings/module/conversions.hpp"
#include "bindings/module/held_by.hpp"
#include "bindings/module/script_objects.hpp"
#include "core/text.hpp"

namespace kernhost::python {

std::uintptr_t foreign_stream_handle(const py::handle& stream) {
    if (py::hasattr(stream, "__cuda_stream__")) {
        return to_shape(stream.attr("__cuda_stream__")()).at(1);
    }
    for (const char* name : {"cuda_stream", "ptr", "handle"}) {
        if (py::hasattr(stream, name)) return to_integer(stream.attr(name));
    }
    if (py::isinstance<py::int_>(stream)) return to_integer(stream);
    throw py::type_error(formatted("stream= takes a stream, not {}", type_name(stream)));
}

const std::shared_ptr<Stream>& submit_to(Device& device, const WorkQueue& queue,
                                         const py::handle& stream, const Operation& operation) {
    std::shared_ptr<Stream> foreign;
    if (stream && !stream.is_none()) {
        if (const auto* own = held_by<ScriptStream>(stream); own == nullptr) {
            foreign = device.borrow_stream(foreign_stream_handle(stream));
            forbid_while_recording("launch on another library's stream");
        } else if (own->stream != queue.stream()) {
            forbid_while_recording("launch on a stream other than frame.stream");
            const py::gil_scoped_release released;
            run_operation(own->stream, operation);
            return own->stream;
        }
    }
    const py::gil_scoped_release released;
    if (!foreign) {
        queue.submit(operation);
        return queue.stream();
    }
    // Our stream stands in for it in the buffers' records, which it might not outlive.
    with_operands(queue.stream(), operation.operands, [&] {
        foreign->wait(*queue.stream());
        foreign->submit(std::get<Command>(operation.work));
        queue.stream()->wait(*foreign);
    });
    return queue.stream();
}

} // namespace kernhost::python
