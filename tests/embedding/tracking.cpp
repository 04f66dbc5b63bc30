#include "cases.hpp"

namespace {

/// Tracks one box, which each picture's level puts in its place.
kh::Pipeline tracker() {
    write("box.py", R"(
@kh.stage
def box(frame):
    left = 5 * frame.planes[0][0, 0].item()
    frame.set_detections([[left, 0, left + 40, 80]], [0.9], [0])
    frame.meta["rate"] = frame.frame_rate
)");
    return kh::Pipeline(write("p.yaml", "stages: [script: box.py, script: track]"));
}

CASE(tracks_follow_the_times_that_a_program_gives) {
    auto pipeline = tracker();
    for (int place = 0; place < 40; place += place == 20 ? 14 : 1) {
        Picture picture(static_cast<unsigned char>(place));
        auto frame = picture.frame();
        frame.time = 1.7e9 + place / 10.0;
        CHECK_HAS(pipeline.push(frame).get(), R"("track_id":1)");
    }
}

CASE(a_pause_between_pushes_with_no_times_moves_no_track) {
    auto pipeline = tracker();
    for (unsigned char place = 0; place < 20; ++place) {
        std::this_thread::sleep_for(std::chrono::milliseconds(place == 15 ? 400 : 4));
        const auto record = record_of(pipeline, place);
        CHECK_HAS(record, R"("track_id":1)");
        CHECK_HAS(record, R"("rate":null)");
    }
}

} // namespace
