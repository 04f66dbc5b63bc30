#pragma once

#include "pipeline/pipeline.hpp"

// What the rest of the host needs of Python. This header does not include Python.h.

namespace kernhost::python {

struct Settings {
    RuntimeLayout layout;
    /// Outside package folders.
    std::vector<fs::path> sites;
    /// "auto", "cpu", "cuda" or "cuda:N".
    std::string device = "auto";
};

/// Starts the process's one interpreter if need be, which is never finalised, and adds the
/// settings' sites to it. It installs no signal handlers.
void start_interpreter(const Settings& settings);

/// Imports `kernhost`, which the first script would do anyway.
void import_package(bool with_numpy);

/// From now on, a crash or that signal prints where each thread is in its script.
void print_tracebacks_on_faults(int also_on_signal);

/// Behaves as the `python` command, given its arguments, and returns its exit status.
int run_python(const Settings& settings, std::span<const std::string> arguments);

/// Opens the settings' device.
std::shared_ptr<Context> make_context(const Settings& settings);

/// A MakeScriptLoader. The interpreter must have been started.
std::unique_ptr<ScriptLoader> make_script_loader(const PipelineParts& parts);

} // namespace kernhost::python
