#pragma once

#include "bindings/module/scope.hpp"

namespace kernhost::python {

/// The CUstream of another library's stream object, or of a plain integer. Raises TypeError.
std::uintptr_t foreign_stream_handle(const py::handle& stream);

/// Gives a command to a `stream=` argument, or to `queue` if that is null or None. Returns a stream
/// of ours that follows the command: the one in `stream` or in `queue`. Releases the GIL meanwhile.
const std::shared_ptr<Stream>& submit_to(Device& device, const WorkQueue& queue,
                                         const py::handle& stream, const Operation& operation);

} // namespace kernhost::python
