#include "device/cpu/cpu_device.hpp"
#include "media/picture_encoder.hpp"
#include "media/source.hpp"
#include "outputs/targets.hpp"
#include "support/temporary_folder.hpp"

#include <catch2/catch_test_macros.hpp>

#include <cstring>

namespace kernhost::testing {
namespace {

/// The picture outputs of one worker after another. Each frame is filled with a level of its own.
struct Workers {
    void start(const std::string& target, bool resumed) {
        sink = std::move(make_sinks({.outputs = {folder.path() / target}}).pictures.at(0));
        for (auto& source : sources) source.resumed = resumed;
        sink->start(sources);
    }

    [[nodiscard]] Image picture(int level) const {
        auto image = allocate_image(*resources.pinned, {.width = 32, .height = 32});
        std::memset(reinterpret_cast<void*>(image.buffer->address()), level, image.layout.bytes());
        return image;
    }

    void write(std::size_t source, int index, int level, const fs::path& file = {}) const {
        sink->write({.source = source,
                     .index = index,
                     .time = index / 10.0,
                     .picture_file = file,
                     .picture = picture(level)});
    }

    [[nodiscard]] bool holds(const std::string& name, int level) const {
        return read_file(folder.path() / name) ==
               PictureEncoder().encode(picture(level), PictureKind::png);
    }

    [[nodiscard]] int frames_in(const std::string& name) const {
        const auto source = open_source(folder.path() / name, resources);
        int count = 0;
        while (source->read()) ++count;
        return count;
    }

    TemporaryFolder folder;
    DeviceResources resources{make_cpu_device()};
    std::vector<SourceSummary> sources = {{.name = "gate", .frame_rate = 10}};
    std::unique_ptr<Sink> sink;
};

TEST_CASE_METHOD(Workers, "after each crash, a video goes on in a file that is new") {
    const auto foreign = folder.write("out-000001.mp4", "not ours");
    for (int worker = 0; worker < 3; ++worker) {
        start("out.mp4", worker > 0);
        for (int index = 0; index < 25; ++index) write(0, 25 * worker + index, index);
    }
    sink->finish();
    CHECK(frames_in("out.mp4") >= 15);
    CHECK(frames_in("out-000002.mp4") >= 15);
    CHECK(frames_in("out-000003.mp4") == 25);
    CHECK(read_file(foreign) == "not ours");
}

TEST_CASE_METHOD(Workers, "segments from before a crash count among those to keep") {
    for (int worker = 0; worker < 3; ++worker) {
        start("out.mp4?rotate=1h&keep=2", worker > 0);
        for (int index = 0; index < 15; ++index) write(0, 15 * worker + index, index);
    }
    CHECK(glob_paths(folder.path() / "*.mp4") ==
          std::vector{folder.path() / "out-000002.mp4", folder.path() / "out-000003.mp4"});
}

TEST_CASE_METHOD(Workers, "after a crash, pictures get the names that they would have had") {
    const std::vector files = {folder.write("in/a.bmp"), folder.write("in/a.png"),
                               folder.write("in/b.png")};
    folder.write("out/b.png", "from an earlier run");
    sources[0].uri = folder.path() / "in";
    start("out", false);
    write(0, 0, 10, files[0]);
    start("out", true);
    write(0, 1, 20, files[1]);
    write(0, 2, 30, files[2]);
    start("out", true);
    write(0, 3, 40, files[0]); // The source has looped.
    CHECK(holds("out/a.png", 10));
    CHECK(holds("out/a-2.png", 20));
    CHECK(holds("out/b.png", 30));
    CHECK(holds("out/a-3.png", 40));
}

TEST_CASE_METHOD(Workers, "after a crash, the numbers of one picture name go on") {
    SECTION("one source") {}
    SECTION("two sources") { sources.push_back({.name = "yard"}); }
    start("out.png", false);
    write(0, 0, 10);
    write(0, 1, 20);
    start("out.png", true);
    write(sources.size() - 1, sources.size() == 1 ? 2 : 0, 30);
    CHECK(holds("out.png", 10));
    CHECK(holds("out-000001.png", 20));
    CHECK(holds("out-000002.png", 30));
}

} // namespace
} // namespace kernhost::testing
