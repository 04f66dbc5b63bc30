#include "core/text.hpp"
#include "device/cpu/cpu_device.hpp"
#include "media/pictures.hpp"
#include "support/temporary_folder.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace kernhost::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using namespace std::string_literals;

constexpr std::size_t clip_frames = 7;
constexpr std::size_t ts_packet = 188;

std::string clip(const char* name) { return read_file(clips() / name); }

Reading reading_of(std::string_view name, const std::string& bytes) {
    TemporaryFolder folder;
    const DeviceResources resources(make_cpu_device());
    return read_to_end(*open_source(folder.write(name, bytes), resources), resources);
}

void check_whole(std::string_view name, const std::string& bytes, std::size_t frames) {
    CAPTURE(name);
    const auto reading = reading_of(name, bytes);
    CAPTURE(reading.failure);
    CHECK(reading.failure.empty());
    REQUIRE(reading.frames.size() >= frames);
    CHECK_FALSE(reading.frames.back().met_damage);
}

std::string raw_video(std::size_t frames) {
    auto bytes = "YUV4MPEG2 W16 H16 F10:1 Ip C420jpeg\n"s;
    for (std::size_t index = 0; index < frames; ++index) bytes += "FRAME\n" + std::string(384, 'x');
    return bytes;
}

TEST_CASE("every whole clip is read without a failure") {
    for (const auto& entry : fs::directory_iterator(clips())) {
        const auto name = entry.path().filename().string();
        if (name.starts_with("h264") || name.starts_with("hevc") || name.starts_with("vp9") ||
            name.starts_with("mjpeg") || name.starts_with("mpeg4")) {
            check_whole(name, read_file(entry.path()), 5);
        }
    }
    check_whole("raw.y4m", raw_video(3), 3);
}

TEST_CASE("a video that is cut within a frame gives the frames before, and then fails") {
    for (const auto* name :
         {"h264_long_sound.mp4", "h264_long_sound.mkv", "h264_long_sound.flv", "h264_long_sound.ts",
          "h264_fragments.mp4", "h264_gops.avi", "mpeg4.avi", "hevc.mp4", "hevc_gops.ts",
          "vp9.webm", "vp9.ivf", "h264_woven.h264", "mjpeg_422.mjpeg"}) {
        const auto starts = packet_starts(clips() / name);
        for (const std::size_t packet : {3, 6}) {
            CAPTURE(name, packet);
            const std::size_t into = name == "mjpeg_422.mjpeg"s ? 450 : 14;
            const auto [frames, failure] =
                reading_of(name, clip(name).substr(0, starts.at(packet) + into));
            CHECK(frames.size() >= packet);
            CHECK_THAT(failure, ContainsSubstring(formatted(
                                    "the video is damaged or cut short; {} ", frames.size())));
            CHECK_FALSE(frames.front().met_damage);
        }
    }
    CHECK_THAT(reading_of("raw.y4m", raw_video(3).substr(0, 1000)).failure,
               ContainsSubstring("; 2 frames could be read"));
}

TEST_CASE("a cut between two frames is found where the container knows its own length") {
    for (const auto& [name, header] : {std::pair("h264_gops.mp4", 0),
                                       {"h264_gops.mkv", 2},
                                       {"h264_gops.flv", 0},
                                       {"mjpeg.avi", 8}}) {
        CAPTURE(name);
        const auto end = packet_starts(clips() / name).at(6) - header;
        const auto [frames, failure] = reading_of(name, clip(name).substr(0, end));
        CHECK(frames.size() == 6);
        CHECK_THAT(failure, ContainsSubstring("; 6 of "));
    }
}

TEST_CASE("damage in the middle fails the video once the later frames have been given") {
    for (const auto* name : {"h264_gops.mp4", "h264_gops.mkv", "h264_gops.flv", "hevc_gops.ts",
                             "h264_gops.ts", "hevc.mp4", "mjpeg.avi", "h264_gops.avi"}) {
        CAPTURE(name);
        const auto starts = packet_starts(clips() / name);
        auto bytes = clip(name);
        std::fill_n(&bytes[starts[2] - 8], starts[3] - starts[2], '\0');
        const auto [frames, failure] = reading_of(name, bytes);
        CHECK_THAT(failure, ContainsSubstring("the video is damaged or cut short"));
        // These two can take up again only at a later cluster or tag than so short a clip has.
        const auto container = fs::path(name).extension();
        if (container != ".mkv" && container != ".flv") CHECK(frames.size() > 2);
    }
}

TEST_CASE("an MPEG-TS is read on past a long stretch of zeros") {
    const auto whole = clip("h264_gops.ts");
    const auto holed = whole.substr(0, packet_starts(clips() / "h264_gops.ts").at(3) + 20) +
                       std::string(200'000, '\0') + whole;
    CHECK(reading_of("holed.ts", holed).frames.size() > clip_frames);
    check_whole("padded.ts", whole + std::string(200'000, '\0'), clip_frames);
}

TEST_CASE("a fragmented MP4 that is cut within a fragment's index fails") {
    const auto whole = clip("h264_fragments.mp4");
    CHECK_THAT(reading_of("cut.mp4", whole.substr(0, whole.rfind("moof") + 20)).failure,
               ContainsSubstring("cut short"));
}

TEST_CASE("a stream may start between key frames, or be joined from whole ones") {
    for (const auto* name : {"h264_gops.ts", "hevc_gops.ts"}) {
        const auto bytes = clip(name);
        const auto tables = bytes.substr(0, 3 * ts_packet);
        for (const std::size_t packet : {1, 2, 3}) {
            CAPTURE(packet);
            check_whole(name, tables + bytes.substr(packet_starts(clips() / name).at(packet)), 1);
        }
        check_whole(name, bytes.substr((3 * ts_packet) + 100), 1);
        check_whole(name, bytes + bytes, 2 * clip_frames);
    }
    const auto bare = clip("h264_woven.h264");
    check_whole("late.h264", bare.substr(packet_starts(clips() / "h264_woven.h264").at(2)) + bare,
                clip_frames);
}

TEST_CASE("a wrong count or length in a header is not taken for a cut") {
    const auto changed = [](const char* name, std::string_view mark, std::size_t offset,
                            std::string_view value) {
        auto bytes = clip(name);
        bytes.replace(bytes.find(mark) + offset, value.size(), value);
        check_whole(name, bytes, clip_frames);
    };
    changed("mjpeg.avi", "strh", 40, "\xc8");
    changed("mjpeg.avi", "strh", 40, "\0"s);
    changed("mjpeg.avi", "RIFF", 4, "\xff\xff\xff\x7f");
    changed("vp9.ivf", "DKIF", 24, "\xc8\x01");
    changed("h264_gops.mp4", "mvhd", 21, "\x01");
    changed("h264_gops.mkv", "\x44\x89\x88", 3, "\x40\xf0");
    changed("h264_gops.flv", "duration", 9, "@P");
    check_whole("trailer.mp4", clip("h264_gops.mp4") + "a camera's own notes", clip_frames);
}

TEST_CASE("a packet that holds only a header is not damage") {
    auto bytes = clip("h264_gops.flv");
    // A video tag of 11 bytes whose one unit is a delimiter, and then that tag's whole length.
    const auto tag = "\x09\0\0\x0b\0\0\x10\0\0\0\0\x27\x01\0\0\0\0\0\0\x02\x09\xf0\0\0\0\x16"s;
    bytes.insert(packet_starts(clips() / "h264_gops.flv").at(1), tag);
    check_whole("delimited.flv", bytes, clip_frames);
}

TEST_CASE("a damaged JPEG is given and fails its source, and one with padding does not") {
    const auto whole = encoded(painted({.width = 64, .height = 64}), PictureKind::jpeg);
    const auto [frames, failure] = reading_of("cut.jpg", whole.substr(0, whole.size() / 2));
    REQUIRE(frames.size() == 1);
    CHECK(frames[0].met_damage);
    CHECK_THAT(failure, ContainsSubstring("0 of 1 picture could be read whole: 1 had damage"));

    for (const auto place : {whole.find("\xff\xdb"), whole.size() - 2}) {
        const auto padded = std::string(whole).insert(place, 200, '\0');
        check_whole("padded.jpg", padded, 1);
    }
    const auto padded = std::string(whole).insert(whole.find("\xff\xdb"), 2, '\0');
    CHECK_FALSE(reading_of("both.jpg", padded.substr(0, padded.size() / 2)).failure.empty());
}

} // namespace
} // namespace kernhost::testing
