// What a guest in somebody's process must leave as it is.
#include "cases.hpp"

#include <dirent.h>
#include <unistd.h>

#include <csignal>

namespace {

int entries_in(const char* folder) {
    DIR* listing = opendir(folder);
    int count = 0;
    while (readdir(listing) != nullptr) ++count;
    closedir(listing);
    return count;
}

/// Each signal's handler, and whether this thread blocks it.
std::vector<std::pair<void (*)(int), int>> signal_settings() {
    sigset_t blocked{};
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    std::vector<std::pair<void (*)(int), int>> settings;
    for (int signal = 1; signal <= SIGSYS; ++signal) {
        struct sigaction action{};
        sigaction(signal, nullptr, &action);
        settings.emplace_back(action.sa_handler, sigismember(&blocked, signal));
    }
    return settings;
}

CASE(no_signal_is_taken_and_none_ends_the_process) {
    std::signal(SIGINT, SIG_DFL);
    std::signal(SIGPIPE, SIG_DFL);
    const auto before = signal_settings();
    kh::Pipeline pipeline(write("signals.py", R"(
import asyncio, os, signal, subprocess, threading
subprocess.run(["true"], check=True)
asyncio.run(asyncio.sleep(0))
own = threading.local()
def break_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb", buffering=0) as pipe:
        pipe.write(b"x")
def take():
    signal.signal(signal.SIGTERM, print)
@kh.stage
def signals(frame):
    frame.meta["visits"] = own.visits = getattr(own, "visits", 0) + 1
    if frame.index == 0:
        break_pipe()
)"));
    CHECK_THROWS(record_of(pipeline), "BrokenPipeError");
    CHECK(number_in(record_of(pipeline), "visits") == 2);
    CHECK_THROWS(pipeline.call("signals.break_pipe"), "BrokenPipeError");
    CHECK_THROWS(pipeline.call("signals.take"), "only works in main thread");
    CHECK(signal_settings() == before);
}

CASE(pipelines_come_and_go_and_leave_nothing) {
    write("add.py", adding_script(1));
    write("count.py", R"(
import gc, sys
@kh.stage
def count(frame):
    frame.state["big"] = kh.zeros(1 << 20)
def leftovers():
    gc.collect()
    return sum(isinstance(each, kh.Stage) for each in gc.get_objects()), len(sys.modules), len(sys.meta_path)
)");
    write("cycle.yaml", "stages: [script: add.py, script: count.py]");
    const auto cycle = [] {
        kh::Pipeline pipeline("cycle.yaml");
        CHECK(number_in(record_of(pipeline), "step") == 1);
    };
    const auto leftovers = [] {
        const auto in_python = kh::Pipeline("cycle.yaml").call("count.leftovers");
        std::this_thread::sleep_for(std::chrono::milliseconds(50)); // A joined thread lingers.
        return in_python + " " + std::to_string(entries_in("/proc/self/task")) + " threads " +
               std::to_string(entries_in("/proc/self/fd")) + " files";
    };
    cycle();
    const auto before = leftovers();
    for (int turn = 0; turn < 8; ++turn) {
        std::thread beside(cycle);
        cycle();
        beside.join();
    }
    CHECK_HAS(leftovers(), before);
}

CASE(a_scripts_thread_may_outlive_its_pipeline) {
    write("stay.py", R"(
import sys, threading, time
def nag(tick=kh.app.functions["tick"], sys=sys, time=time, kh=kh):
    try:
        while True:
            tick()
            time.sleep(0.001)
    except kh.InputError as error:
        sys.last_words = str(error)
threading.Thread(target=nag).start()
@kh.stage
def stay(frame): pass
)");
    std::atomic<int> ticks = 0;
    {
        kh::Pipeline pipeline("stay.py", {}, kh::Load::later);
        pipeline.offer("tick", [&](std::string_view) { return std::to_string(++ticks); });
        pipeline.load();
        while (ticks < 3) std::this_thread::yield();
    }
    const int at_the_end = ticks;
    kh::Pipeline next(write("ask.py", R"(
import sys
@kh.stage
def ask(frame): pass
def last_words():
    return getattr(sys, "last_words", None)
)"));
    while (next.call("ask.last_words") == "null") std::this_thread::yield();
    CHECK_HAS(next.call("ask.last_words"), "no longer offers the function 'tick'");
    CHECK(ticks == at_the_end);
}

} // namespace
