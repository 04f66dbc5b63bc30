#pragma once

#include "app/job.hpp"

// The small commands. Each returns its exit status, or throws.

namespace kernhost {

/// Puts --device and --site into the environment, where a script's child processes find them.
void export_settings(const python::Settings& settings);

/// `architecture` is as in "sm_87", or empty for the chosen device's.
int check_pipeline(JobOptions options, std::string_view architecture);

int write_starter(const fs::path& folder, const RuntimeLayout& layout);

/// Runs a command that is written in Python: the module of that name in _kernhost_tools.
int run_module(const std::string& module, std::vector<std::string> arguments,
               const python::Settings& settings);

} // namespace kernhost
