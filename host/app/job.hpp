#pragma once

#include "bindings/interpreter.hpp"
#include "outputs/targets.hpp"
#include "pipeline/overrides.hpp"
#include "pipeline/source_feed.hpp"

namespace kernhost {

struct HostOptions {
    /// Empty for KERNHOST_DEVICE, or else "auto".
    std::string device;
    /// Before those in KERNHOST_SITE.
    std::vector<std::string> sites;
};

/// Finds the runtime round this library, and checks the options. Throws InputError.
python::Settings resolve_settings(const HostOptions& options);

struct JobOptions {
    HostOptions host;
    std::string pipeline;
    Overrides overrides;
    FeedOptions feed;
    bool replay = true;
};

/// All that can be settled about a run without a device or Python.
struct JobPlan {
    /// Throws InputError.
    explicit JobPlan(JobOptions given);

    /// Throws InputError unless there is something to read.
    void require_sources() const;

    JobOptions options;
    python::Settings settings;
    PipelineSpec spec;
};

/// A plan loaded on its device. The command line's worker and the C interface both run this.
class Job {
public:
    /// With `checked_architecture`, kernels are compiled for that GPU, which need not be present.
    explicit Job(const JobPlan& plan, std::optional<int> checked_architecture = {});

    [[nodiscard]] const Pipeline& pipeline() const { return *pipeline_; }

    /// Opens the sources and runs them to their end, or until `stop` is set.
    void run(std::span<const std::unique_ptr<Sink>> sinks, const std::atomic<bool>& stop);

private:
    std::vector<SourceSpec> sources_;
    FeedOptions feed_;
    std::unique_ptr<Pipeline> pipeline_;
};

/// The exit status for the exception being handled, and its message.
std::pair<int, std::string> describe_current_exception();

} // namespace kernhost
