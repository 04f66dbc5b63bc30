#pragma once

#include "pipeline/reload/versions.hpp"

namespace kernhost {

/// Decides what follows a stage's exception, says so, and counts it.
class ErrorPolicy : Immovable {
public:
    ErrorPolicy(Versions& versions, bool has_live_source)
        : versions_(versions), has_live_source_(has_live_source) {}

    /// For a batch that got through, perhaps by skipping a stage.
    void passed(const Batch& batch);
    /// For one that did not: rolls back if that is wanted and can be done, and writes what was
    /// done into the frames. Returns false if the run must stop.
    bool failed(Pipeline& pipeline, Batch& batch, const std::string& message);
    /// Until then, a failure is more likely a mistake in the pipeline than an accident.
    [[nodiscard]] bool any_passed() const { return any_passed_; }

    /// From any thread.
    [[nodiscard]] std::map<std::string, std::uint64_t> errors_by_stage() const;

private:
    void count(const FrameError& error);

    Versions& versions_;
    bool has_live_source_;
    bool any_passed_ = false;
    mutable std::mutex mutex_;
    std::map<std::string, std::uint64_t> errors_;
};

} // namespace kernhost
