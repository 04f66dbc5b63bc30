#include "run/flow/frame_queues.hpp"

#include <catch2/catch_test_macros.hpp>

namespace kernhost::testing {
namespace {

Frame frame_of(std::uint32_t source, std::int64_t index) {
    return {.source = std::make_shared<SourceState>(SourceSpec{.id = SourceId{source}}),
            .index = index};
}

TEST_CASE("sources take turns, also one that is opened later") {
    FrameQueues queues;
    for (const std::uint32_t source : {8, 2}) {
        queues.open(SourceId{source});
        for (const int index : {0, 1}) queues.push(frame_of(source, index));
        queues.end(SourceId{source});
    }
    std::vector<std::uint32_t> order;
    for (auto frames = queues.take({}); !frames.empty(); frames = queues.take({})) {
        order.push_back(number_of(frames.front().source->spec.id));
    }
    CHECK(order == std::vector<std::uint32_t>{8, 2, 8, 2});
}

TEST_CASE("a live source's oldest frames are dropped, and the next one says so") {
    FrameQueues queues;
    queues.open(SourceId{5});
    std::int64_t next = 0;
    for (int pushed = 0; pushed < 7; ++pushed) {
        auto frame = frame_of(5, next);
        frame.follows_restart = pushed == 0;
        if (!queues.push_live(frame)) ++next;
    }
    const auto oldest = queues.take({}).front();
    CHECK(oldest.index == 0);
    CHECK(oldest.dropped_before == 3);
    CHECK(oldest.follows_restart);
    CHECK(queues.dropped_frames(SourceId{5}) == 3);
}

} // namespace
} // namespace kernhost::testing
