#include "core/error.hpp"
#include "execution/collect_result.hpp"
#include "support/made_pipeline.hpp"

#include <catch2/catch_test_macros.hpp>

namespace kernhost::testing {
namespace {

using Names = std::vector<std::string>;

struct OneLane {
    void load(std::vector<StageSpec> list, const MadeStages& stages) {
        pipeline = make_pipeline({.stages = std::move(list)}, context, stages);
    }

    [[nodiscard]] Record run(std::int64_t index, int width = 4) const {
        Batch batch(*context, *pipeline->lanes().front(),
                    {blank_frame(*context, source, index, width)});
        pipeline->submit(batch);
        pipeline->wait(batch);
        return collect_result(batch.frames().front()).record;
    }

    std::shared_ptr<Context> context = cpu_context();
    std::shared_ptr<SourceState> source = std::make_shared<SourceState>();
    std::unique_ptr<Pipeline> pipeline;
};

TEST_CASE_METHOD(OneLane, "a static stage is recorded once for each layout that it looks at") {
    std::vector<int> seen;
    load({stage_named("a")},
         {{"a", {[&](Batch& batch) { seen.push_back(batch.layout(0).width); }, true}}});
    for (const int width : {4, 4, 8, 4, 8}) std::ignore = run(0, width);
    CHECK(seen == std::vector{4, 8});
    CHECK(pipeline->counts().replays == 3);
}

TEST_CASE_METHOD(OneLane, "a recording is dropped when a script keeps an array that it writes") {
    std::vector<Array> made;
    const auto make = [&](Batch& batch) { made.push_back(batch.array("x", {1}, dtypes::int32)); };
    load({stage_named("a")}, {{"a", {make, true}}});
    std::ignore = run(0);
    std::ignore = run(1);
    REQUIRE(made.size() == 1);
    made.front().buffer->add_holder();
    std::ignore = run(2);
    REQUIRE(made.size() == 2);
    CHECK(made[1].buffer != made[0].buffer);
    made.front().buffer->remove_holder();
}

TEST_CASE_METHOD(OneLane,
                 "a group runs on the frames that are due, and is listed as skipped on others") {
    load({{GroupSpec{
             .every = 4,
             .stages = {stage_named("a"), {GroupSpec{.every = 6, .stages = {stage_named("b")}}}}}}},
         {{"a", {[](Batch& /*batch*/) {}}}, {"b", {[](Batch& /*batch*/) {}}}});
    CHECK(run(12).skipped.empty());
    CHECK(run(4).skipped == Names{"b"});
    CHECK(run(6).skipped == Names{"a", "b"});
    CHECK(pipeline->gate_period() == 12);
}

TEST_CASE_METHOD(OneLane, "a stage that may skip leaves its error in the record, and no array") {
    const auto fail = [](Batch& batch) {
        batch.array("x", {1}, dtypes::int32);
        throw Error("no");
    };
    bool was_left = true;
    load({stage_named("a", OnError::skip), stage_named("b")},
         {{"a", {fail}}, {"b", {[&](Batch& batch) { was_left = batch.find(0, "x") != nullptr; }}}});
    const auto record = run(0);
    CHECK(record.failed_with(OnError::skip));
    CHECK(record.skipped == Names{"a"});
    CHECK_FALSE(was_left);
}

} // namespace
} // namespace kernhost::testing
