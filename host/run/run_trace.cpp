#include "run/run_trace.hpp"

namespace kernhost {

void RunTrace::add(Step step, Time start, SourceId source, std::int64_t index) {
    Span span{.step = step, .start = start, .end = now(), .frames = {{source, index}}};
    const std::scoped_lock lock(mutex_);
    spans_.push_back(std::move(span));
    if (step == Step::write) on_result_();
}

void RunTrace::add(Step step, Time start, std::size_t lane, std::span<const Frame> frames,
                   std::map<std::string, StageTime> stages) {
    Span span{.step = step, .start = start, .end = now(), .lane = lane};
    span.stages = std::move(stages);
    for (const auto& frame : frames) span.frames.emplace_back(frame.source->spec.id, frame.index);
    const std::scoped_lock lock(mutex_);
    spans_.push_back(std::move(span));
}

} // namespace kernhost
