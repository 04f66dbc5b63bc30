#pragma once

#include "core/bounded_queue.hpp"
#include "core/hang_detector.hpp"
#include "run/in_flight.hpp"

namespace kernhost {

/// Lanes go round between two threads. The scheduler takes an idle one and submits a batch on it;
/// the finisher takes that batch, and gives the lane back.
class LaneTraffic : Immovable {
public:
    LaneTraffic(std::size_t lanes, HangDetector& hangs);

    /// Waits for one. Empty after `give_out_no_more`, once none is idle.
    std::optional<std::size_t> take_idle_lane() { return idle_.pop(); }
    void submit(InFlight batch) { in_flight_.push(std::move(batch)); }
    void give_out_no_more() { idle_.close(); }
    void end_submitting() { in_flight_.close(); }

    /// Waits for the oldest. Empty after `end_submitting`, once none is left.
    std::optional<InFlight> take_submitted() { return in_flight_.pop(); }
    /// Returns whether no other batch is being submitted or finished.
    bool give_back(std::size_t lane);

    /// Call it when the scheduler starts on a batch's work.
    void note_batch_begun() { ++under_way_; }
    /// The worker is taken for hung if the result lives too long for a batch of this size. `what`
    /// is as in "a kernel".
    [[nodiscard]] HangDetector::Task watch(const Batch& batch, std::string_view what);

private:
    HangDetector& hangs_;
    /// Batches in flight share the device, so more lanes make each take longer.
    double allowance_for_lanes_;
    BoundedQueue<std::size_t> idle_;
    BoundedQueue<InFlight> in_flight_;
    std::atomic<std::size_t> under_way_ = 0;
    std::atomic<bool> any_finished_ = false;
};

} // namespace kernhost
