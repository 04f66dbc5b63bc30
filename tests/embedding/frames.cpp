#include "cases.hpp"

#include <fstream>
#include <numeric>

namespace {

CASE(stages_work_on_the_applications_memory) {
    kh::Pipeline pipeline(write("see.py", R"(
@kh.stage
def see(frame):
    luma = frame.planes[0]
    frame.meta.update(address=luma.ptr, first=int(luma.numpy()[0, 0]))
    luma[0, :2] = [7, 8]
)"));
    Picture picture(50);
    const auto address = reinterpret_cast<std::intptr_t>(picture.pixels.data());
    auto frame = picture.frame();
    frame.time = 1.5;
    auto record = pipeline.push(frame).get();
    CHECK_HAS(record, R"("source":"app","frame":0,"time":1.5,"width":16,"height":8)");
    CHECK(number_in(record, "first") == 50);
    // A GPU cannot reach pageable memory, so that goes there and back.
    CHECK((number_in(record, "address") == address) != on_gpu(pipeline));
    CHECK(picture.pixels[0] == 7 && picture.pixels[1] == 8 && picture.pixels[2] == 50);

    picture.pixels[0] = 60;
    const void* constant = picture.pixels.data();
    auto result = pipeline.push(kh::Frame(constant, Picture::width, Picture::height, KH_GRAY));
    picture.pixels[0] = 70;
    CHECK(number_in(result.get(), "first") == 60);
    CHECK(picture.pixels[0] == 70);
}

CASE(recordings_follow_any_pitch_and_any_planes) {
    kh::Pipeline pipeline(write("chroma.py", R"(
calls = []
@kh.stage(static=True)
def chroma(frame):
    calls.append(frame.format)
    frame.report("v", frame.planes[-1][1:2])
    frame.planes[0][1, :] = frame.planes[0][0, :]
def recordings():
    return len(calls)
)"));
    std::vector<unsigned char> memory(4096);
    const auto run = [&](kh_format format, std::size_t pitch, std::size_t start, std::size_t last) {
        std::iota(memory.begin(), memory.end(), 0);
        kh::Frame frame(&memory[start], 4, 4, format, pitch);
        if (last != 0) frame.planes[1] = &memory[last];
        auto record = pipeline.push(frame).get();
        CHECK(memory[start + pitch + 3] == memory[start + 3]);
        CHECK(pitch == 4 || memory[start + pitch + 4] == (start + pitch + 4) % 256);
        return record;
    };
    for (std::size_t turn = 0; turn < 12; ++turn) {
        // The chroma is a different way off each time, and before the luma.
        const auto first = std::to_string(16 + 16 * turn + 8);
        CHECK_HAS(run(KH_NV12, 8, 1024 + 64 * turn, 16 + 16 * turn), R"("v":[[[)" + first + ",");
    }
    CHECK(std::stoi(pipeline.call("chroma.recordings")) <= 2); // One for each lane.
    for (int turn = 0; turn < 2; ++turn) {
        CHECK_HAS(run(KH_NV12, 6, 1, 0), R"("v":[[[31,32],[33,34]]])");
        CHECK_HAS(run(KH_YUV420P, 4, 0, 0), R"("v":[[22,23]])");
        CHECK_HAS(run(KH_YUV422P, 8, 0, 0), R"("v":[[52,53]])");
        CHECK_HAS(run(KH_YUV444P, 5, 0, 0), R"("v":[[45,46,47,48]])");
    }
}

CASE(a_kept_picture_cannot_be_used_once_it_is_back) {
    kh::Pipeline pipeline(write("keep.py", R"(
@kh.stage
def keep(frame):
    if "last" in frame.state:
        frame.meta["last"] = frame.state.pop("last").numpy()[0, 0]
    luma = frame.planes[0]
    frame.state["last"] = luma.copy() if frame.index == 0 else luma
)"));
    record_of(pipeline, 3);
    CHECK(number_in(record_of(pipeline, 4), "last") == 3);
    if (on_gpu(pipeline)) {
        CHECK(number_in(record_of(pipeline), "last") == 4); // An upload is the pipeline's own.
    } else {
        CHECK_THROWS(record_of(pipeline), "keep.py:5: this memory is the application's");
    }
}

CASE(inputs_have_their_own_numbers_params_and_outputs) {
    write("add.py", adding_script(1));
    write("inputs.yaml", R"(
sources: [{uri: unused.mp4, name: door, params: {add: {amount: 9}}}]
stages: [script: add.py]
draw: false
)");
    CHECK_THROWS(kh::Pipeline("inputs.yaml").push(Picture().frame(), {}),
                 "reads sources of its own");
    kh::Pipeline pipeline(
        "inputs.yaml",
        {{"input", "gate"}, {"input", "door"}, {"out", "all.jsonl"}, {"out", "seen"}});
    Picture picture;
    auto frame = picture.frame();
    CHECK_HAS(pipeline.push(frame).get(), R"("source":"gate","frame":0)");
    frame.input = "door";
    CHECK_HAS(pipeline.push(frame).get(), R"("source":"door","frame":0)");
    CHECK(picture.pixels.back() == 10);
    frame.input = "dor";
    CHECK_THROWS(pipeline.push(frame, {}), "no input 'dor'; did you mean 'door'?");
    CHECK_THROWS(pipeline.run(), "has no source to run");
    pipeline.finish();
    CHECK_THROWS(record_of(pipeline), "takes no more frames");

    std::ifstream records("all.jsonl");
    CHECK(std::count(std::istreambuf_iterator<char>(records), {}, '\n') == 2);
}

CASE(pushing_waits_for_room_and_every_frame_is_answered) {
    std::promise<void> gate;
    std::atomic<int> pushed = 0;
    std::atomic<int> answered = 0;
    std::vector<Picture> pictures(41);
    {
        kh::Pipeline pipeline(write("idle.py", "\n@kh.stage\ndef idle(frame): pass\n"));
        const auto on_result = [&](const kh::Result& result) {
            if (answered == 0) {
                gate.get_future().wait();
                CHECK_THROWS(pipeline.finish(), "ask from another thread");
                pipeline.push(pictures.back().frame(), {}); // Though there is no room.
            }
            CHECK(number_in(result.record, "frame") == answered + (answered < 16 ? 0 : 1));
            ++answered;
        };
        std::thread pusher([&] {
            for (; pushed < 40; ++pushed) pipeline.push(pictures[pushed].frame(), on_result);
        });
        while (pushed < 16) std::this_thread::yield();
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        CHECK(pushed == 16);
        gate.set_value();
        pusher.join();
    }
    CHECK(answered == 40);
}

CASE(a_failure_costs_its_frame_or_as_on_error_says) {
    write("fail.py", R"(
import sys
@kh.stage
def fail(frame):
    level = frame.planes[0].numpy()[0, 0]
    if level == 1:
        raise ValueError("too dark")
    if level == 2:
        sys.exit(3)
)");
    kh::Pipeline pipeline("fail.py");
    CHECK_THROWS(record_of(pipeline, 1), "fail.py:7: ValueError: too dark");
    CHECK_THROWS(record_of(pipeline, 2), "SystemExit: 3");
    CHECK(number_in(record_of(pipeline, 0), "frame") == 2);
    Picture last;
    pipeline.push(last.frame(), [](const kh::Result&) { throw std::range_error("mine"); });
    CHECK_THROWS(pipeline.finish(), "mine");

    kh::Pipeline strict(write("strict.yaml", "stages: [{script: fail.py, on_error: stop}]"));
    std::vector<Picture> pictures(8, Picture(1));
    std::vector<std::future<std::string>> results;
    failure_of([&] {
        for (auto& picture : pictures) results.push_back(strict.push(picture.frame()));
    });
    CHECK(!results.empty());
    for (auto& result : results) CHECK_THROWS(result.get(), "too dark");
    CHECK_THROWS(record_of(strict), "too dark");
    CHECK_THROWS(strict.finish(), "too dark");

    CHECK_THROWS(kh::Pipeline(write("exit.py", "\nraise SystemExit(4)")), "SystemExit: 4");
}

CASE(wrong_frames_and_options_are_refused) {
    CHECK_THROWS(kh::Pipeline("detect", {{"wach", "true"}}), "did you mean 'watch'?");
    CHECK_THROWS(kh::Pipeline("detect", {{"watch", "1"}}), "true or false");
    CHECK_THROWS(kh::Pipeline("detect", {{"input", "a"}, {"input", "a"}}), "a name of its own");
    CHECK_THROWS(kh::Pipeline("detect", {{"input", "a"}, {"source", "scene:"}}), "not both");

    kh::Pipeline pipeline(write("idle.py", "\n@kh.stage\ndef idle(frame): pass\n"));
    Picture picture;
    const auto failure_with = [&](const std::function<void(kh_frame&)>& change) {
        auto frame = picture.frame();
        change(frame);
        return failure_of([&] { pipeline.push(frame, [](const kh::Result&) { CHECK(false); }); });
    };
    CHECK_HAS(failure_with([](kh_frame& it) { it.size = 0; }), "set it to sizeof(kh_frame)");
    CHECK_HAS(failure_with([](kh_frame& it) { it.width = -1; }), "outside the limits");
    CHECK_HAS(failure_with([](kh_frame& it) { it.format = {}; }), "not a kh_format");
    CHECK_HAS(failure_with([](kh_frame& it) { it.planes[0] = nullptr; }), "first plane is NULL");
    CHECK_HAS(failure_with([](kh_frame& it) { it.pitches[0] = 15; }), "pitch cannot be 15");
    CHECK_THROWS(kh::detail::check(kh_pipeline_push(pipeline.get(), nullptr, nullptr, nullptr)),
                 "the frame is NULL");
    CHECK_THROWS(kh::detail::check(kh_pipeline_reload(nullptr)), "the pipeline is NULL");
    CHECK(number_in(record_of(pipeline), "frame") == 0);
}

} // namespace
