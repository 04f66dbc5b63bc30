#pragma once

#include "bindings/interpreter/interpreter.hpp"

// Python in a process that is somebody else's. This header does not include Python.h.

namespace kernhost::python {

/// As start_interpreter, but Python's main thread is one that does nothing. Only that thread may
/// set signal handlers, so no script can, and the application's own threads may come and go.
void start_as_guest(const Settings& settings);

/// Runs `work`, without the GIL, while Python remembers the calling thread. It would otherwise
/// make the thread's state anew for every stage, and `threading.local` would forget.
void with_thread_state(const std::function<void()>& work);

} // namespace kernhost::python
