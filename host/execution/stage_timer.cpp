#include "execution/stage_timer.hpp"

namespace kernhost {

void StageTimer::enter(std::optional<std::size_t> stage) {
    if (!marks_.empty() && marks_.back().stage == stage) return;
    auto event = device_.make_timed_event();
    stream_->record(*event);
    marks_.push_back({stage, std::move(event), std::chrono::steady_clock::now()});
}

std::map<std::size_t, StageTime> StageTimer::times() const {
    std::map<std::size_t, StageTime> times;
    for (std::size_t next = 1; next < marks_.size(); ++next) {
        const auto& [stage, event, time] = marks_[next - 1];
        if (!stage) continue;
        times[*stage].device_seconds += marks_[next].event->milliseconds_since(*event) / 1000;
        times[*stage].host_seconds +=
            std::chrono::duration<double>(marks_[next].time - time).count();
    }
    return times;
}

} // namespace kernhost
