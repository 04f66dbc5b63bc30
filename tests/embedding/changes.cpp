#include "cases.hpp"

#include <set>

namespace {

using namespace std::chrono_literals;

long long step_of(kh::Pipeline& pipeline) { return number_in(record_of(pipeline), "step"); }

CASE(params_hold_from_the_next_push_and_outlast_reloads) {
    kh::Pipeline pipeline(write("add.py", adding_script(1)), {{"watch", "false"}});
    std::vector<Picture> pictures(8);
    for (auto& picture : pictures) pipeline.push(picture.frame(), {});
    write("add.py", adding_script(10)); // Setting a param does not read the disk.
    pipeline.set("add.amount", "2");
    for (const auto& picture : pictures) CHECK(picture.pixels[0] == 1);
    CHECK(step_of(pipeline) == 2);

    CHECK_THROWS(pipeline.set({{"add.amount", "3"}, {"add.amout", "4"}}), "did you mean 'amount'");
    CHECK_THROWS(pipeline.set("sub.amount", "3"), "no script stage 'sub'");
    CHECK(step_of(pipeline) == 2);

    pipeline.reload();
    CHECK(pipeline.call("add.factor") == "10");
    CHECK(step_of(pipeline) == 20);

    write("add.py", adding_script(20));
    pipeline.reload();
    pipeline.set("add.amount", "3"); // While that version still waits for a frame.
    write("add.py", "\n\ndef (");
    CHECK_THROWS(pipeline.reload(), "add.py:3: SyntaxError");
    CHECK(step_of(pipeline) == 60);
}

CASE(a_rollback_keeps_the_params_and_the_state) {
    const auto script = [](const std::string& condition) {
        return R"(
@kh.stage
def count(frame, amount: int = 1):
    assert )" + condition +
               R"(
    frame.meta["total"] = frame.state["total"] = frame.state.get("total", 0) + amount
)";
    };
    kh::Pipeline pipeline(write("count.py", script("True")), {{"watch", "false"}});
    record_of(pipeline);
    write("count.py", script("frame.index < 2"));
    pipeline.reload();
    record_of(pipeline);
    pipeline.set("count.amount", "10");
    CHECK_THROWS(record_of(pipeline), "AssertionError");
    CHECK(number_in(record_of(pipeline), "total") == 12);
}

CASE(saved_files_are_loaded_and_mistakes_are_logged) {
    std::atomic<int> errors = 0;
    kh::set_log(
        [&](kh_log_level level, std::string_view message) {
            CHECK(level == KH_LOG_ERROR);
            CHECK_HAS(message, "add.py:3: SyntaxError");
            ++errors;
        },
        KH_LOG_ERROR);
    {
        kh::Pipeline pipeline(write("add.py", adding_script(1)));
        write("add.py", adding_script(2));
        while (step_of(pipeline) != 2) std::this_thread::sleep_for(5ms);
        write("add.py", "\n\ndef (");
        while (errors == 0) CHECK(step_of(pipeline) == 2);

        // The watcher sees this save too, and must not take the version away again.
        write("add.py", adding_script(3));
        pipeline.reload();
        for (int turn = 0; turn < 40; ++turn) {
            CHECK(pipeline.call("add.factor") == "3");
            std::this_thread::sleep_for(2ms);
        }
        CHECK(step_of(pipeline) == 3);
    }
    kh::set_log({});
}

CASE(four_threads_push_during_reloads) {
    kh::set_log({}, KH_LOG_WARNING);
    write("add.py", adding_script(1));
    write("tally.py", R"(
@kh.stage
def tally(frame):
    frame.meta["seen"] = frame.state["seen"] = frame.state.get("seen", 0) + 1
    frame.meta["gain"] = kh.app.arrays["gain"].item()
    kh.app.functions["note"]()
)");
    std::atomic<int> notes = 0;
    std::atomic<int> staged = 0;
    const std::array<int, 2> gains{5, 6};
    kh::Pipeline pipeline(write("busy.yaml", "stages: [script: add.py, script: tally.py]"),
                          {{"input", "a"}, {"input", "b"}}, kh::Load::later);
    pipeline.lend("gain", kh::Array(gains.data(), {1}));
    pipeline.offer("note", [&](std::string_view) { return std::to_string(++notes); });
    pipeline.add_stage("own",
                       [&](const kh::StageCall& call) { staged += call.is_trial() ? 0 : 1; });

    std::atomic<bool> done = false;
    std::atomic<int> pushed = 0;
    std::map<std::string, long long> next_frame;
    std::set<long long> steps;
    std::vector<std::thread> pushers;
    const auto push_until_done = [&](const char* input) {
        for (; !done; ++pushed) {
            const auto picture = std::make_shared<Picture>();
            auto frame = picture->frame();
            frame.input = input;
            pipeline.push(frame, [&, picture, input](const kh::Result& result) {
                CHECK(result.error.empty());
                CHECK(number_in(result.record, "frame") == next_frame[input]++);
                CHECK(number_in(result.record, "seen") == next_frame[input]);
                const auto step = number_in(result.record, "step");
                for (const auto pixel : picture->pixels) CHECK(pixel == step);
                steps.insert(step);
            });
        }
    };
    for (const auto* input : {"a", "a", "b", "b"}) pushers.emplace_back(push_until_done, input);

    const auto await_more_frames = [&] {
        for (const int before = staged; staged < before + 20;) std::this_thread::sleep_for(1ms);
    };
    for (int round = 1; round <= 8; ++round) {
        write("add.py", adding_script(round));
        if (round % 2 == 0) pipeline.reload(); // The watcher finds the others.
        while (pipeline.call("add.factor") != std::to_string(round)) await_more_frames();
        pipeline.set("add.amount", "11");
        await_more_frames();
        pipeline.lend("gain", kh::Array(&gains.at(round % 2), {1}));
        pipeline.set("add.amount", "1");
        await_more_frames();
    }
    done = true;
    for (auto& pusher : pushers) pusher.join();
    pipeline.finish();
    CHECK(next_frame["a"] + next_frame["b"] == pushed && staged == pushed && notes >= pushed);
    for (int round = 1; round <= 8; ++round)
        CHECK(steps.count(round) + steps.count(11 * round) == 2);
    std::printf("%d frames from 4 threads, through %zu versions\n", pushed.load(), steps.size());
    kh::set_log({});
}

} // namespace
