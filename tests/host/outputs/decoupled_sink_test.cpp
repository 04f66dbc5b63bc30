#include "outputs/decoupled_sink.hpp"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <future>
#include <thread>

namespace kernhost::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t many = 5000;

/// The ids are not the sources' places in the list, so that a sink cannot take one for the other.
SourceId id_of(std::size_t place) { return SourceId(place + 100); }
std::size_t place_of(SourceId id) { return number_of(id) - 100; }

/// What a sink was given. Read it only after the sink has finished.
struct Seen {
    std::promise<void> gate;
    std::shared_future<void> opened = gate.get_future();
    std::function<void(const FrameResult&)> on_write = [](const FrameResult&) {};
    std::map<std::size_t, std::vector<std::int64_t>> frames;
    std::thread::id thread;
    bool finished = false;
};

/// Takes nothing until the gate opens.
class GatedSink final : public Sink {
public:
    explicit GatedSink(std::shared_ptr<Seen> seen) : seen_(std::move(seen)) {}

    void start(std::span<const SourceSummary> /*sources*/) override {}
    void write(const FrameResult& result) override {
        seen_->opened.wait();
        seen_->on_write(result);
        seen_->frames[place_of(result.source)].push_back(result.record.index);
        seen_->thread = std::this_thread::get_id();
    }
    void finish() override {
        seen_->opened.wait();
        seen_->finished = true;
    }

private:
    std::shared_ptr<Seen> seen_;
};

struct Rig {
    explicit Rig(const std::vector<bool>& live, std::chrono::milliseconds patience = 60s)
        : sink(decoupled(std::make_unique<GatedSink>(seen), "out", patience)) {
        std::vector<SourceSummary> sources;
        sources.reserve(live.size());
        for (const bool each : live) sources.push_back({.id = id_of(sources.size()), .live = each});
        sink->start(sources);
    }

    void feed(std::size_t source, std::int64_t count) const {
        for (std::int64_t index = 0; index < count; ++index) {
            sink->write({.source = id_of(source), .record = {.index = index}});
        }
    }

    [[nodiscard]] std::int64_t lost() const {
        return static_cast<std::int64_t>(sink->losses().at("out"));
    }

    std::shared_ptr<Seen> seen = std::make_shared<Seen>();
    std::unique_ptr<Sink> sink;
};

TEST_CASE("without a live source, an output is called directly") {
    const Rig rig({false});
    rig.seen->gate.set_value();
    rig.feed(0, 1);
    CHECK(rig.seen->thread == std::this_thread::get_id());
    rig.sink->finish();
    CHECK(rig.seen->finished);
    CHECK(rig.sink->losses().empty());
}

TEST_CASE("a stalled output loses a live source's oldest frames, and counts them") {
    const Rig rig({true, true});
    rig.feed(1, 3);
    rig.feed(0, many);
    rig.seen->gate.set_value();
    rig.sink->finish();
    const auto& frames = rig.seen->frames[0];
    CHECK(rig.lost() > 0);
    CHECK(std::ssize(frames) + rig.lost() == many);
    CHECK(std::ranges::is_sorted(frames));
    CHECK(frames.back() == many - 1);
    CHECK(rig.seen->frames[1].size() == 3);
    CHECK(rig.seen->finished);
}

TEST_CASE("a file beside a live source waits for a stalled output, and loses nothing") {
    const Rig rig({true, false});
    auto feeding = std::async(std::launch::async, [&] { rig.feed(1, many); });
    CHECK(feeding.wait_for(200ms) == std::future_status::timeout);
    rig.seen->gate.set_value();
    feeding.get();
    rig.sink->finish();
    CHECK(std::ssize(rig.seen->frames[1]) == many);
    CHECK(rig.lost() == 0);
}

TEST_CASE("finish gives up on a dead output") {
    const Rig rig({true, false}, 100ms);
    rig.feed(0, 10);
    SECTION("and counts a live source's frames") {
        rig.sink->finish();
        CHECK(rig.lost() == 10);
    }
    SECTION("and fails if it held a file's frames") {
        rig.feed(1, 2);
        CHECK_THROWS_AS(rig.sink->finish(), Error);
        CHECK(rig.lost() == 12);
    }
    rig.seen->gate.set_value();
}

TEST_CASE("an output that is stuck in completing its files is a failure") {
    const Rig rig({true}, 100ms);
    CHECK_THROWS_AS(rig.sink->finish(), Error);
    rig.seen->gate.set_value();
}

TEST_CASE("frames that wait for an output do not count as kept") {
    const Rig rig({true, false});
    rig.feed(1, 5);
    CHECK(rig.sink->frames_kept(id_of(1)) == 0);
    rig.seen->gate.set_value();
    rig.sink->finish();
    CHECK(rig.sink->frames_kept(id_of(1)) == 5);
}

TEST_CASE("a write that fails costs a live source only that frame") {
    const Rig rig({true});
    rig.seen->on_write = [](const FrameResult& result) {
        if (result.record.index % 2 == 1) throw Error("the disk is full");
    };
    rig.seen->gate.set_value();
    rig.feed(0, 6);
    rig.sink->finish();
    CHECK(rig.seen->frames[0] == std::vector<std::int64_t>{0, 2, 4});
    CHECK(rig.lost() == 3);
}

TEST_CASE("a failure with a file's frame, or a reader that has left, ends the run") {
    const Rig rig({true, false});
    rig.seen->on_write = [](const FrameResult& result) {
        if (result.source == id_of(0)) throw ReaderGone("broken pipe");
        throw Error("the disk is full");
    };
    rig.seen->gate.set_value();
    SECTION("file") {
        CHECK_THROWS_AS(rig.feed(1, many), Error);
        CHECK_NOTHROW(rig.sink->finish());
    }
    SECTION("reader") {
        rig.feed(0, 1);
        CHECK_THROWS_AS(rig.sink->finish(), ReaderGone);
    }
    CHECK(rig.seen->finished);
}

} // namespace
} // namespace kernhost::testing
