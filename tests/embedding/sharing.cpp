#include "cases.hpp"

namespace {

CASE(a_call_changes_what_a_static_stage_reads) {
    kh::Pipeline pipeline(write("use.py", R"(
level, levels = 1, [10]
@kh.stage(static=True)
def use(frame):
    frame.report("sum", [level + sum(levels)])
def set_level(value):
    global level
    level = value
def add_level(value):
    levels.append(value)
)"));
    const auto check_every_lane = [&](const char* words) {
        for (int frame = 0; frame < 6; ++frame) CHECK_HAS(record_of(pipeline), words);
    };
    check_every_lane(R"("sum":11)");
    pipeline.call("use.set_level", "[2]");
    check_every_lane(R"("sum":12)");
    pipeline.call("use.add_level", "[20]");
    check_every_lane(R"("sum":32)");
}

CASE(scripts_read_and_write_lent_arrays) {
    std::array<float, 6> table{1, 2, 3, 4, 5, 6};
    const std::array<float, 6> other{10, 20, 30, 40, 50, 60};
    kh::Pipeline pipeline(write("use.py", R"(
at_import = kh.app.arrays["table"]
@kh.stage(static=True)
def use(frame):
    frame.report("row", at_import[1])
def fill(value):
    kh.app.arrays["table"][0] = value
def look(name):
    return kh.app.arrays[name]
)"),
                          {}, kh::Load::later);
    CHECK_THROWS(pipeline.load(), "use.py:2: KeyError: the application lends no array 'table'");
    pipeline.lend("table", kh::Array(table.data(), {2, 3}));
    CHECK_HAS(record_of(pipeline), R"("row":[4.0,5.0,6.0])");
    table[3] = 9;
    CHECK_HAS(record_of(pipeline), R"("row":[9.0,5.0,6.0])");
    pipeline.call("use.fill", "[7]");
    CHECK(table[0] == 7 && table[2] == 7 && table[3] == 9);

    CHECK_THROWS(pipeline.take_back("table"), "lends no array 'table'"); // The import needs it.
    CHECK_HAS(record_of(pipeline), R"("row":[9.0,5.0,6.0])");
    pipeline.lend("table", kh::Array(other.data(), {2, 3}));
    CHECK_HAS(record_of(pipeline), R"("row":[40.0,50.0,60.0])");
    CHECK_THROWS(pipeline.call("use.fill", "[7]"), "read-only");

    kh::Array column(&table[1], {2});
    column.strides[0] = 3 * sizeof(float);
    pipeline.lend("column", column);
    CHECK(pipeline.call("use.look", R"(["column"])") == "[7.0,5.0]");
    column.strides[0] = 3;
    CHECK_THROWS(pipeline.lend("column", column), "a stride of 3 bytes");
    CHECK_THROWS(pipeline.lend("x", kh::Array(table.data(), {2}, "float")), "is not a dtype");
    CHECK_THROWS(pipeline.lend("x", kh::Array(table.data(), {2, -1})), "sizes are 1 or more");
    CHECK_THROWS(pipeline.lend("x", kh::Array(nullptr, {2}, "int8")), "data is NULL");
}

CASE(an_array_that_was_taken_back_cannot_be_used) {
    const int first = 1;
    const int second = 2;
    kh::Pipeline pipeline(write("keep.py", R"(
kept = []
@kh.stage
def keep(frame):
    kept.append(kh.app.arrays["value"])
    frame.meta.update(value=kept[-1].item(), kept=len(kept))
def first():
    return kept[0].item()
)"));
    pipeline.lend("value", kh::Array(&first, {1}));
    CHECK_HAS(record_of(pipeline), R"("value":1,"kept":1)");
    pipeline.lend("value", kh::Array(&second, {1}));
    CHECK_HAS(record_of(pipeline), R"("value":2,"kept":2)"); // With no new import.
    CHECK_THROWS(pipeline.call("keep.first"), "has taken it back");
}

CASE(functions_are_called_both_ways) {
    const auto held = std::make_shared<int>();
    {
        kh::Pipeline pipeline(write("talk.py", R"(
import sys
@kh.stage
def talk(frame):
    frame.meta["answer"] = kh.app.functions["ask_back"](frame.index + 20)
def add(a, b=1):
    return {"sum": a + b}
def relay(name, *arguments):
    return kh.app.functions[name](*arguments)
def offered():
    return sorted(kh.app.functions)
def leave():
    sys.exit(1)
def odd():
    return [object()]
)"));
        CHECK(pipeline.call("talk.add", "[2, 3]") == R"({"sum":5})");
        CHECK(pipeline.call("talk.add", R"({"a": 2})") == R"({"sum":3})");
        CHECK_THROWS(pipeline.call("talk.add"), "TypeError");
        CHECK_THROWS(pipeline.call("talk.add", "[2"), "the arguments are not JSON");
        CHECK_THROWS(pipeline.call("talk.add", "2"), "a JSON array or object");
        CHECK_THROWS(pipeline.call("talk.ad"), "no function 'ad'; did you mean 'add'?");
        CHECK_THROWS(pipeline.call("add"), "STAGE.FUNCTION");
        CHECK_THROWS(pipeline.call("talk.leave"), "talk.py:13: SystemExit");
        CHECK_THROWS(pipeline.call("talk.odd"), "the result of talk.odd holds a object");

        pipeline.offer("echo", [held](std::string_view text) { return std::string(text); });
        pipeline.offer("fail",
                       [](std::string_view) -> std::string { throw std::range_error("no"); });
        pipeline.offer("babble", [](std::string_view) { return "{"; });
        pipeline.offer("ask_back", [&](std::string_view arguments) {
            CHECK_THROWS(pipeline.reload(), "its own stage or function");
            return pipeline.call("talk.add", std::string(arguments));
        });
        CHECK_THROWS(pipeline.offer("echo", [held](std::string_view) { return ""; }), "already");
        CHECK(held.use_count() == 2);
        CHECK(pipeline.call("talk.offered") == R"(["ask_back","babble","echo","fail"])");
        CHECK(pipeline.call("talk.relay", R"(["echo", "é", [1.5]])") == R"(["é",[1.5]])");
        CHECK_THROWS(pipeline.call("talk.relay", R"(["fail"])"), "talk.py:9: Error: no");
        CHECK_THROWS(pipeline.call("talk.relay", R"(["babble"])"), "which is not JSON");
        CHECK_THROWS(pipeline.call("talk.relay", R"(["eco"])"), "did you mean 'echo'?");
        CHECK_HAS(record_of(pipeline), R"("answer":{"sum":21})");
    }
    CHECK(held.use_count() == 1);

    kh::Pipeline recorded(write("frozen.py", R"(
@kh.stage(static=True)
def frozen(frame):
    kh.app.functions["tick"]()
)"));
    recorded.offer("tick", [](std::string_view) { return ""; });
    CHECK_THROWS(record_of(recorded), "a static stage may not call the application's functions");
}

CASE(a_cpp_stage_stands_between_scripts) {
    write("make.py",
          "\n@kh.stage\ndef make(frame): frame['given'] = kh.full((2, 3), 4, 'int32')\n");
    write("read.py", "\n@kh.stage\ndef read(frame): frame.meta['made'] = frame['made']\n");
    write("three.yaml", "stages: [script: make.py, {every: 2, stages: [script: read.py]}]");
    kh::Pipeline pipeline("three.yaml", {}, kh::Load::later);
    std::vector<std::int64_t> seen;
    const auto stage = [&](const kh::StageCall& call) {
        seen.push_back(call.index());
        if (call.index() == 2) throw std::range_error("not this one");
        CHECK(call.frame().width == Picture::width && call.frame().input == std::string("app"));
        CHECK(!call.find("absent"));
        const auto given = call.find("given").value();
        CHECK(given.dimensions == 2 && given.shape[1] == 3 && given.strides[0] == 12);
        CHECK_THROWS(std::ignore = given.as<float>(), "holds int32, not float32");
        auto* made = call.make<int>("made", {2});
        if (call.frame().stream != nullptr) return; // samples/embed does a GPU's work.
        made[0] = given.as<int>()[5];
        made[1] = *static_cast<unsigned char*>(call.frame().planes[0]);
    };
    pipeline.add_stage("own", stage, "read");
    CHECK_HAS(record_of(pipeline, 9), on_gpu(pipeline) ? R"("made":[0,0])" : R"("made":[4,9])");
    CHECK_HAS(record_of(pipeline), R"("skipped":["own","read"])");
    CHECK_THROWS(record_of(pipeline), "the stage 'own' failed on frame 2 of app: not this one");
    CHECK((seen == std::vector<std::int64_t>{0, 2}));
    CHECK_THROWS(pipeline.set("own.x", "1"), "has no params");
    CHECK_THROWS(pipeline.add_stage("late", stage), "comes too late");

    kh::Pipeline misplaced("three.yaml", {}, kh::Load::later);
    misplaced.add_stage("own", stage, "red");
    CHECK_THROWS(misplaced.load(), "did you mean 'read'?");
}

} // namespace
