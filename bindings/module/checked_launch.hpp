#pragma once

#include "bindings/module/scope.hpp"

namespace kernhost::python {

/// As `submit_to`, for a script's launch of `kernel`. The debug mode waits for it to finish, and a
/// failure then names the kernel and the line that launched it.
const std::shared_ptr<Stream>& submit_launch(const Context& context, const WorkQueue& queue,
                                             const py::handle& stream, const Operation& operation,
                                             std::string_view kernel);

} // namespace kernhost::python
