#include "run/flow/frame_queues.hpp"

#include <algorithm>

namespace kernhost {
namespace {

constexpr std::size_t decoded_ahead = 4;

} // namespace

void FrameQueues::open(SourceId source) {
    const std::scoped_lock lock(mutex_);
    queues_.try_emplace(source);
    ++open_sources_;
}

void FrameQueues::push(Frame frame) {
    std::unique_lock lock(mutex_);
    auto& queue = queues_.at(frame.source->spec.id);
    queue.has_room.wait(lock, [&] { return closed_ || queue.frames.size() < decoded_ahead; });
    add(queue, std::move(frame));
}

bool FrameQueues::push_live(Frame frame) {
    const std::scoped_lock lock(mutex_);
    auto& queue = queues_.at(frame.source->spec.id);
    add(queue, std::move(frame));
    if (queue.frames.size() <= decoded_ahead) return false;
    queue.frames[1].frame.dropped_before += queue.frames[0].frame.dropped_before + 1;
    queue.frames[1].frame.follows_restart = queue.frames[0].frame.follows_restart;
    queue.frames.pop_front();
    for (auto& waiting : queue.frames) --waiting.frame.index;
    ++queue.dropped;
    return true;
}

void FrameQueues::add(Queue& queue, Frame frame) {
    if (closed_) return;
    if (queue.frames.empty()) turns_.push_back(frame.source->spec.id);
    queue.frames.push_back({std::move(frame), Clock::now()});
    has_frames_.notify_one();
}

void FrameQueues::offer_core() {
    const std::scoped_lock lock(mutex_);
    if (turns_.empty()) handover_.offer();
}

void FrameQueues::end(SourceId source) {
    const std::scoped_lock lock(mutex_);
    queues_.at(source).ended = true;
    --open_sources_;
    has_frames_.notify_one();
}

void FrameQueues::close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    for (auto& [source, queue] : queues_) queue.has_room.notify_all();
    has_frames_.notify_all();
}

bool FrameQueues::is_worth_waiting(std::span<const SourceId> cohort) const {
    return std::ranges::any_of(cohort, [&](SourceId source) {
        const auto queue = queues_.find(source);
        return queue != queues_.end() && queue->second.frames.empty() && !queue->second.ended;
    });
}

std::vector<Frame> FrameQueues::take(const BatchRules& rules) {
    std::unique_lock lock(mutex_);
    handover_.during([&] {
        has_frames_.wait(lock, [&] { return closed_ || !turns_.empty() || open_sources_ == 0; });
    });
    if (closed_ || turns_.empty()) return {};
    const auto& leader = queues_[turns_.front()].frames;
    const auto cohort = rules.cohort_of(turns_.front());
    const auto deadline = leader.front().since + rules.wait();
    has_frames_.wait_until(lock, deadline, [&] { return closed_ || !is_worth_waiting(cohort); });

    std::vector<SourceId> chosen{turns_.front()};
    for (auto turn = turns_.begin() + 1; turn != turns_.end() && chosen.size() < cohort.size();
         ++turn) {
        if (rules.may_share(leader.front().frame, queues_[*turn].frames.front().frame)) {
            chosen.push_back(*turn);
        }
    }
    chosen.resize(BatchRules::size_for(chosen.size(), cohort.size()));
    std::ranges::sort(chosen);

    std::vector<Frame> frames;
    for (const auto source : chosen) {
        auto& queue = queues_[source];
        frames.push_back(std::move(queue.frames.front().frame));
        queue.frames.pop_front();
        queue.has_room.notify_one();
        turns_.erase(std::ranges::find(turns_, source));
        if (!queue.frames.empty()) turns_.push_back(source);
    }
    return frames;
}

std::uint64_t FrameQueues::dropped_frames(SourceId source) const {
    const std::scoped_lock lock(mutex_);
    return queues_.at(source).dropped;
}

} // namespace kernhost
