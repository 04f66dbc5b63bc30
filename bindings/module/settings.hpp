#pragma once

#include "execution/pipeline.hpp"

// What the host needs in order to load scripts. This header does not include Python.h.

namespace kernhost::python {

struct Settings {
    RuntimeLayout layout;
    /// Outside package folders.
    std::vector<fs::path> sites;
    /// "auto", "cpu", "cuda" or "cuda:N".
    std::string device = "auto";
};

/// Opens the settings' device.
std::shared_ptr<Context> make_context(const Settings& settings);

/// A MakeScriptLoader. The interpreter must have been started.
std::unique_ptr<ScriptLoader> make_script_loader(const PipelineParts& parts);

} // namespace kernhost::python
