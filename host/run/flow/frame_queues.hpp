#pragma once

#include "core/core_handover.hpp"
#include "execution/batch_rules.hpp"

#include <condition_variable>
#include <deque>

namespace kernhost {

/// Decoded frames on their way to the stages. Sources take turns, so none starves.
class FrameQueues : Immovable {
public:
    /// Call it before the source's first push. `take` goes on until every open source has ended.
    void open(SourceId source);

    /// Waits for room.
    void push(Frame frame);
    /// Makes room by dropping the source's oldest frame, and says whether it did. The frames after
    /// that one, `frame` too, are numbered one lower, so that records have no gaps.
    bool push_live(Frame frame);
    /// Before a push by a reader that will sleep next: `take` then goes on on that reader's core.
    void offer_core();
    /// The source will push no more.
    void end(SourceId source);
    /// Drops what is waiting and whatever comes later.
    void close();

    /// Waits for a frame, and briefly for others that may go with it: at most one of each source,
    /// in the sources' order. Empty once all have ended, or after `close`.
    std::vector<Frame> take(const BatchRules& rules);

    [[nodiscard]] std::uint64_t dropped_frames(SourceId source) const;

private:
    using Clock = std::chrono::steady_clock;

    struct Waiting {
        Frame frame;
        Clock::time_point since;
    };
    struct Queue {
        std::deque<Waiting> frames;
        std::condition_variable has_room;
        std::uint64_t dropped = 0;
        bool ended = false;
    };

    void add(Queue& queue, Frame frame);
    [[nodiscard]] bool is_worth_waiting(std::span<const SourceId> cohort) const;

    mutable std::mutex mutex_;
    std::condition_variable has_frames_;
    CoreHandover handover_;
    BySource<Queue> queues_;
    /// The sources that have a frame waiting, the longest unserved first.
    std::deque<SourceId> turns_;
    std::size_t open_sources_ = 0;
    bool closed_ = false;
};

} // namespace kernhost
