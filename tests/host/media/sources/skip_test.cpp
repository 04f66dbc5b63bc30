#include "core/text.hpp"
#include "media/decode/demuxer.hpp"
#include "media/encode/video_writer.hpp"
#include "media/pictures.hpp"
#include "support/devices.hpp"
#include "support/temporary_folder.hpp"

#include <catch2/catch_test_macros.hpp>

#include <cmath>

namespace kernhost::testing {
namespace {

/// Skips each `stride`th number of frames, and compares the rest with an unbroken read.
void check_skips(const std::string& uri, const DeviceResources& resources, std::size_t stride = 1,
                 bool is_whole = true) {
    const auto [whole, failure] = read_to_end(*open_source(uri, resources), resources);
    CHECK(failure.empty() == is_whole);
    for (std::size_t count = 0; count <= whole.size(); count += stride) {
        CAPTURE(uri, count);
        const auto source = open_source(uri, resources);
        source->skip(static_cast<std::int64_t>(count), count == 0 ? 0 : whole[count - 1].time);
        const auto [rest, later_failure] = read_to_end(*source, resources);
        CHECK(later_failure == failure);
        REQUIRE(rest.size() == whole.size() - count);
        for (std::size_t index = 0; index < rest.size(); ++index) {
            const auto& expected = whole[count + index];
            CHECK(rest[index].time == expected.time);
            CHECK(rest[index].picture == expected.picture);
            REQUIRE(rest[index].image.layout == expected.image.layout);
            CHECK(largest_difference(rest[index].image, expected.image) == 0);
        }
    }
}

TEST_CASE("the frames after a skip are those of an unbroken read, in every container") {
    for_each_device([&](const DeviceResources& resources) {
        for (const auto* name :
             {"h264_gops.mp4", "h264_gops.mkv", "h264_gops.flv", "h264_gops.avi", "h264_gops.ts",
              "hevc_gops.ts", "h264_trimmed.mp4", "h264_interlaced.mp4", "h264_interlaced.h264",
              "vp9_interlaced.mkv", "h264_fragments.mp4"}) {
            check_skips(clips() / name, resources);
        }
        for (const auto* name :
             {"h264_late_start.ts", "h264_changing.h264", "h264_changing.ts", "h264_444.mp4",
              "hevc.mp4", "vp9.webm", "mjpeg.avi", "mjpeg_422.mjpeg", "mpeg4.avi"}) {
            check_skips(clips() / name, resources, 4);
        }
    });
}

TEST_CASE("a skip starts from the nearest key frame wherever there are timestamps") {
    for (const auto* name : {"h264_gops.mp4", "h264_gops.mkv", "h264_gops.flv", "h264_gops.ts",
                             "hevc_gops.ts", "mjpeg.avi"}) {
        CAPTURE(name);
        const Demuxer whole(clips() / name);
        const auto first = whole.stream().start_time;
        const auto frame_at = [&](double seconds) {
            return first + std::llround(seconds / av_q2d(whole.stream().time_base));
        };
        FrameRange passed{.count = 6, .first_timestamp = first, .last_timestamp = frame_at(0.5)};
        auto resumed = Demuxer::resumed(clips() / name, passed);
        const auto packet = ffmpeg::make_packet();
        REQUIRE((resumed && resumed->read(*packet)));
        CHECK(packet->pts >= frame_at(0.3));
        passed.count = 5;
        CHECK_FALSE(Demuxer::resumed(clips() / name, passed));
    }
}

TEST_CASE("a skip is exact where timestamps jump back or are uneven") {
    TemporaryFolder folder;
    const auto joined = folder.write("joined.ts", read_file(clips() / "h264_gops.ts") +
                                                      read_file(clips() / "h264_gops.ts"));
    const auto uneven = folder.path() / "uneven.mp4";
    VideoWriter writer(uneven, 5);
    for (int index = 0; index < 21; ++index) {
        const auto level = [&](auto, auto x, auto) { return x + (8 * index); };
        writer.write(painted({.width = 64, .height = 64}, level), index * index / 50.0);
    }
    writer.finish();
    for_each_device([&](const DeviceResources& resources) {
        check_skips(joined, resources, 3);
        check_skips(uneven, resources, 4);
    });
}

TEST_CASE("a video that was cut fails in the same way after a skip") {
    TemporaryFolder folder;
    for (const auto* name : {"h264_gops.mp4", "h264_gops.mkv", "h264_gops.flv", "h264_gops.avi"}) {
        const auto bytes = read_file(clips() / name);
        const auto cut = folder.write(name, bytes.substr(0, packet_starts(clips() / name).at(5)));
        for_each_device(
            [&](const DeviceResources& resources) { check_skips(cut, resources, 1, false); });
    }
}

TEST_CASE("a skip passes over unreadable pictures as a read does, and over a scene's frames") {
    TemporaryFolder folder;
    for (int index = 0; index < 8; ++index) {
        auto bytes = encoded(painted({.width = 20 + index, .height = 20}), PictureKind::png);
        if (index % 3 == 0) bytes.resize(50);
        folder.write(formatted("{}.png", index), bytes);
    }
    for_each_device([&](const DeviceResources& resources) {
        check_skips(folder.path(), resources, 1, false);
        check_skips("scene:frames=4,width=32,height=32", resources);
    });
}

} // namespace
} // namespace kernhost::testing
