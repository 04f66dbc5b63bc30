#pragma once

#include "app/job.hpp"

#include <csignal>

namespace kernhost {

/// A worker answers it by printing where its scripts are.
constexpr int traceback_signal = SIGUSR2;

struct WorkerOptions {
    bool watch = true;
    /// See JobSetup.
    std::optional<double> hang_timeout;
    /// Called before a reload that was asked for.
    std::function<void()> before_reload;
};

/// Where good versions and the list of bad ones are kept.
fs::path versions_folder();

/// The process that runs the pipeline for the supervisor at the other end of `socket`.
[[noreturn]] void work(const JobOptions& job, const WorkerOptions& options, int socket);

} // namespace kernhost
