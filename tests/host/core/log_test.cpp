#include "core/error.hpp"
#include "core/log_handler.hpp"

#include <catch2/catch_test_macros.hpp>

#include <atomic>
#include <thread>

namespace kernhost {
namespace {

TEST_CASE("a handler takes the log's enabled messages until it is removed") {
    std::vector<std::pair<log::Level, std::string>> heard;
    log::set_handler([&](auto level, auto message) { heard.emplace_back(level, message); });
    log::write(log::Level::debug, "below the level");
    log::warning("{} frames", 3);
    log::set_handler({});
    log::info("back on stderr");
    CHECK(heard == decltype(heard){{log::Level::warning, "3 frames"}});
}

TEST_CASE("a handler may log and throw, but not replace itself") {
    int calls = 0;
    log::set_handler([&](auto /*level*/, auto /*message*/) {
        ++calls;
        log::info("from inside the handler");
        CHECK_THROWS_AS(log::set_handler({}), Error);
        throw Error("the handler failed");
    });
    log::info("first");
    log::info("second");
    log::set_handler({});
    CHECK(calls == 2);
}

TEST_CASE("a handler has returned when its replacement is in place") {
    std::atomic<bool> entered = false;
    std::atomic<bool> left = false;
    log::set_handler([&](auto /*level*/, auto /*message*/) {
        entered = true;
        entered.notify_one();
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        left = true;
    });
    const std::jthread writer([] { log::info("slow"); });
    entered.wait(false);
    log::set_handler({});
    CHECK(left);
}

} // namespace
} // namespace kernhost
