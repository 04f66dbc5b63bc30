#pragma once

#include "bindings/module/settings.hpp"

#include <pybind11/pybind11.h>

// Scripts call `kh.empty(...)` with no device or stream, so the bindings keep track of which ones
// are meant: the running stage's, else the loading pipeline's, else the process's default.

namespace kernhost::python {

namespace py = pybind11;

/// The state that belongs to the one interpreter.
struct Process {
    Settings settings;
    std::mutex mutex;
    /// By device name as given. Never closed, because Python objects may outlive anything.
    std::map<std::string, std::shared_ptr<Context>> contexts;
};

Process& process();

/// What the calling thread is doing for a pipeline, until this object goes.
class Scope : Immovable {
public:
    Scope(const PipelineParts* parts, Batch* batch);
    ~Scope();

    /// Null outside a pipeline.
    static const PipelineParts* parts();
    /// Null outside a stage.
    static Batch* batch();

private:
    const PipelineParts* parts_;
    Batch* batch_;
    const Scope* outer_;
};

/// Opens the default device on first use. Needs the GIL.
std::shared_ptr<Context> current_context();
/// The running stage's queue, else the context's default stream.
const WorkQueue& current_queue(const Context& context);
/// Null unless a static stage is being recorded.
Recording* current_recording();
/// Raises, explaining why, if a static stage is being recorded. `what` is as in "call numpy()".
void forbid_while_recording(std::string_view what);

/// Runs `work`, which may block, with the GIL released.
template <class Work> auto without_gil(const Work& work) {
    const py::gil_scoped_release released;
    return work();
}

/// Shares a Python object with C++ code, which may let go of it on any thread.
std::shared_ptr<py::object> share(py::object object);

/// As os.fsdecode does, so that any file name survives the trip.
py::str path_text(const fs::path& path);
fs::path to_path(const py::handle& path);

} // namespace kernhost::python
