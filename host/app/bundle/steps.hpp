#pragma once

#include "app/job.hpp"

namespace kernhost {

/// The command by which the package _kernhost_tools.bundle has the host do its parts of the work:
///
///     describe PIPELINE                          prints the pipeline, as overridden, in JSON
///     compile SURVEY FOLDER FORM ARCH            FORM is cpu, cubin or ptx
///     plan PIPELINE FOLDER FORM ARCH             the models, for the built-in engine
///     secrets LIST                               prints where the listed texts hold secrets
///     unpack FILE FOLDER                         a single file's runtime
///     join RUNTIME APP_FOLDER BUNDLE NAMES       leaves out the pieces NAMES, parted by commas
constexpr std::string_view bundle_step_command = "bundle-step";

int run_bundle_step(std::span<const std::string> words, JobOptions options);

} // namespace kernhost
