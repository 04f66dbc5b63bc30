#pragma once

#include "execution/frame.hpp"
#include "run/run_events.hpp"

#include <chrono>
#include <functional>
#include <mutex>

namespace kernhost {

/// When each frame of a run passed each point, for `bench`. Any thread may add to it.
class RunTrace : Immovable {
public:
    using Time = std::chrono::steady_clock::time_point;

    enum class Step : std::uint8_t { read, submit, wait, write };

    struct Span {
        Step step = Step::read;
        Time start;
        Time end;
        /// For a batch.
        std::size_t lane = 0;
        /// Each one's source and index.
        std::vector<std::pair<SourceId, std::int64_t>> frames;
        std::map<std::string, StageTime> stages;
    };

    /// With `stage_by_stage`, batches go one at a time, and each of their stages is timed.
    /// `on_result` is called after each frame is written.
    RunTrace(bool stage_by_stage, std::function<void()> on_result)
        : stage_by_stage_(stage_by_stage), on_result_(std::move(on_result)) {}

    static Time now() { return std::chrono::steady_clock::now(); }
    [[nodiscard]] bool stage_by_stage() const { return stage_by_stage_; }

    /// These end now.
    void add(Step step, Time start, SourceId source, std::int64_t index);
    void add(Step step, Time start, std::size_t lane, std::span<const Frame> frames,
             std::map<std::string, StageTime> stages = {});

    /// Once the run has ended.
    [[nodiscard]] const std::vector<Span>& spans() const { return spans_; }

private:
    bool stage_by_stage_;
    std::function<void()> on_result_;
    std::mutex mutex_;
    std::vector<Span> spans_;
};

} // namespace kernhost
