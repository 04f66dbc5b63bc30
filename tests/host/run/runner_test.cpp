#include "core/error.hpp"
#include "run/reload/reloader.hpp"
#include "run/runner.hpp"
#include "support/made_pipeline.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <numeric>

namespace kernhost::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using Indices = std::vector<std::int64_t>;

// They are not the sources' places in any list.
constexpr SourceId gate{70};
constexpr SourceId yard{9};

Indices first(std::size_t count) {
    Indices indices(count);
    std::iota(indices.begin(), indices.end(), 0);
    return indices;
}

class CountedFeed final : public Feed {
public:
    CountedFeed(Context& context, SourceId id, std::int64_t frames, bool fails_at_end)
        : context_(context), summary_{.id = id, .frame_count = frames},
          state_(std::make_shared<SourceState>(SourceSpec{.id = id})), fails_at_end_(fails_at_end) {
    }

    [[nodiscard]] const SourceSummary& summary() const override { return summary_; }
    [[nodiscard]] bool needs_own_reader() const override { return false; }
    void interrupt() override {}

    std::optional<Frame> next(const std::function<bool()>& stopping) override {
        if (next_ != summary_.frame_count && !stopping())
            return blank_frame(context_, state_, next_++);
        if (fails_at_end_) throw Error("the source is cut short");
        return std::nullopt;
    }

private:
    Context& context_;
    SourceSummary summary_;
    std::shared_ptr<SourceState> state_;
    bool fails_at_end_;
    std::int64_t next_ = 0;
};

struct NotingSink final : Sink {
    void start(std::span<const SourceSummary> /*sources*/) override {}
    void write(const FrameResult& result) override {
        if (result.record.index == fails_on) throw Error("the disk is full");
        frames[result.source].push_back(result.record.index);
        records.push_back(result.record);
    }
    void finish() override { finished = true; }
    [[nodiscard]] std::optional<std::int64_t> frames_kept(SourceId /*source*/) const override {
        return kept;
    }

    std::optional<std::int64_t> fails_on;
    std::optional<std::int64_t> kept;
    BySource<Indices> frames;
    std::vector<Record> records;
    bool finished = false;
};

/// Each version that is loaded runs whatever `work` is at that time.
struct WholeRun {
    WholeRun() {
        sinks.emplace_back(sink);
        control.keep_checkpoint = [this](const Checkpoint& taken) {
            checkpoints[taken.source] = taken.after.index;
        };
    }

    void add_source(SourceId id, std::int64_t frames, bool fails_at_end = false) {
        feeds.push_back(std::make_unique<CountedFeed>(*context, id, frames, fails_at_end));
    }

    void load() {
        const auto load_version = [this](const std::shared_ptr<Snapshot>& snapshot,
                                         const Pipeline* running) {
            snapshot->add("/made/version", std::to_string(loads++));
            const PipelineSpec spec{.snapshot = snapshot,
                                    .sources = {{.id = yard}, {.id = gate}},
                                    .stages = {stage_named("a")}};
            return make_pipeline(spec, context, {{"a", {work}}}, running);
        };
        versions = std::make_unique<Versions>(
            VersionLoader(load_version, context->layout, std::nullopt, {}, control.report),
            ReloadOptions(), control.hangs, control.report);
    }

    void run() {
        if (!versions) load();
        run_pipeline(*versions, feeds, sinks, control);
    }

    std::shared_ptr<Context> context = cpu_context();
    std::function<void(Batch&)> work = [](Batch& /*batch*/) {};
    int loads = 0;
    RunControl control;
    std::unique_ptr<Versions> versions;
    std::vector<std::unique_ptr<Feed>> feeds;
    std::vector<std::unique_ptr<Sink>> sinks;
    NotingSink* sink = new NotingSink;
    BySource<std::int64_t> checkpoints;
};

TEST_CASE_METHOD(WholeRun, "every frame reaches the sinks in order, under its source's id") {
    add_source(gate, 50);
    add_source(yard, 7);
    run();
    CHECK(sink->frames == BySource<Indices>{{gate, first(50)}, {yard, first(7)}});
    CHECK(sink->finished);
    CHECK(checkpoints == BySource<std::int64_t>{{gate, 49}, {yard, 6}});
}

TEST_CASE_METHOD(WholeRun, "a source that fails does not stop the others, and fails the run") {
    add_source(gate, 50);
    add_source(yard, 2, true);
    CHECK_THROWS_WITH(run(), "the source is cut short");
    CHECK(sink->frames == BySource<Indices>{{gate, first(50)}, {yard, first(2)}});
}

TEST_CASE_METHOD(WholeRun, "an output that fails ends an endless run, and is still finished") {
    add_source(gate, -1);
    sink->fails_on = 5;
    CHECK_THROWS_WITH(run(), "the disk is full");
    CHECK(sink->frames[gate] == first(5));
    CHECK(sink->finished);
}

TEST_CASE_METHOD(WholeRun, "no checkpoint is passed on for a frame that an output has not kept") {
    add_source(gate, 5);
    sink->kept = 0;
    run();
    CHECK(checkpoints.empty());
}

TEST_CASE_METHOD(WholeRun, "a stage's error with no version to go back to stops the run there") {
    add_source(gate, -1);
    work = [](Batch& batch) {
        if (batch.frames().front().index == 3) throw Error("no");
    };
    CHECK_THROWS_WITH(run(), ContainsSubstring("the stage 'a' failed on frame 3"));
    CHECK(sink->frames[gate] == first(4));
    CHECK(sink->records.back().failed_with(OnError::stop));
}

TEST_CASE_METHOD(WholeRun, "a new version sees each frame once, and falls back if it fails later") {
    add_source(gate, 6);
    const auto earlier = work;
    load();
    Indices seen;
    work = [&](Batch& batch) {
        seen.push_back(batch.frames().front().index);
        if (seen.back() == 3) throw Error("no");
    };
    Reloader(*versions, {}).reload_now();
    work = earlier;
    run();
    CHECK(seen == first(4));
    REQUIRE(sink->frames[gate] == first(6));
    CHECK(sink->records[3].failed_with(OnError::rollback));
    for (const auto& record : sink->records) CHECK(record.fell_back == (record.index > 3));
}

} // namespace
} // namespace kernhost::testing
