#include "device/cpu/warp.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace kernhost::cpu {
namespace {

using kernhost_abi::WarpOperation;
using kernhost_abi::WarpRequest;

template <class Action> void for_each_lane(Lanes lanes, Action action) {
    for (; lanes != 0; lanes &= lanes - 1) action(static_cast<unsigned>(std::countr_zero(lanes)));
}

} // namespace

template <class Test> Lanes Warp::lanes_where(Lanes lanes, Test test) const {
    Lanes found = 0;
    for_each_lane(lanes, [&](unsigned lane) { found |= Lanes{test(request(lane))} << lane; });
    return found;
}

Lanes Warp::complete(const WarpRequest& last) {
    if (last.operation == WarpOperation::active_mask) return 0;
    const Lanes group = last.mask & live_;
    const Lanes arrived = lanes_where(group & waiting_, [&](const WarpRequest& other) {
        return other.operation == last.operation && (other.mask & live_) == group;
    });
    if (arrived != group) return 0;

    if (last.operation == WarpOperation::ballot) {
        answer_all(group,
                   lanes_where(group, [](const WarpRequest& vote) { return vote.value != 0; }));
    } else if (last.operation == WarpOperation::shuffle) {
        for_each_lane(group, [&](unsigned lane) {
            const unsigned source = request(lane).source_lane;
            results_[lane] = request(((group >> source) & 1) != 0 ? source : lane).value;
        });
    } else if (last.operation == WarpOperation::match) {
        for_each_lane(group, [&](unsigned lane) {
            results_[lane] = lanes_where(group, [&](const WarpRequest& other) {
                return other.value == request(lane).value;
            });
        });
    }
    waiting_ &= ~group;
    return group;
}

Lanes Warp::complete_any() {
    Lanes released = 0;
    for_each_lane(waiting_, [&](unsigned lane) {
        const bool still_waiting = ((waiting_ >> lane) & 1) != 0;
        if (still_waiting && (request(lane).mask & live_ & ~waiting_) == 0) {
            released |= complete(request(lane));
        }
    });
    return released;
}

Lanes Warp::converge() {
    const Lanes asking = lanes_where(waiting_, [](const WarpRequest& other) {
        return other.operation == WarpOperation::active_mask;
    });
    // The earliest line goes first, so that lanes in a branch catch up with those after it.
    unsigned line = std::numeric_limits<unsigned>::max();
    for_each_lane(asking, [&](unsigned lane) { line = std::min(line, request(lane).site.line); });
    const Lanes group =
        lanes_where(asking, [&](const WarpRequest& other) { return other.site.line == line; });
    answer_all(group, group);
    waiting_ &= ~group;
    return group;
}

void Warp::answer_all(Lanes group, std::uint64_t answer) {
    for_each_lane(group, [&](unsigned lane) { results_[lane] = answer; });
}

} // namespace kernhost::cpu
