#include "pictures.hpp"

#include "device/cpu/cpu_device.hpp"
#include "media/decode/demuxer.hpp"

#include <catch2/catch_test_macros.hpp>

#include <future>

namespace kernhost::testing {
namespace {

template <class Visit> void for_each_sample(const ImageLayout& layout, Visit visit) {
    for (std::size_t index = 0; index < layout.plane_count(); ++index) {
        const auto plane = layout.plane(index);
        for (std::size_t y = 0; y < plane.height; ++y) {
            for (std::size_t x = 0; x < plane.row_bytes(); ++x) {
                visit(index, x, y, plane.offset + (y * plane.pitch) + x);
            }
        }
    }
}

} // namespace

int speckle(std::size_t plane, std::size_t x, std::size_t y) {
    return static_cast<int>(((plane * 101) + (x * 7) + (y * 31)) % 251);
}

Image painted(const ImageLayout& layout, const Painter& painter) {
    auto image = allocate_image(*DeviceResources(make_cpu_device()).pinned, layout);
    for_each_sample(layout, [&](auto plane, auto x, auto y, auto offset) {
        image.buffer->host()[offset] = static_cast<std::byte>(painter(plane, x, y));
    });
    return image;
}

std::string encoded(const Image& image, PictureKind kind) {
    return PictureEncoder().encode(image, kind);
}

Image downloaded(const Image& image, const DeviceResources& resources) {
    auto copy = allocate_image(*resources.pinned, image.layout);
    const auto stream = resources.device->make_stream();
    stream->submit(Copy{.destination = copy.buffer->address(),
                        .source = image.buffer->address(),
                        .row_bytes = image.layout.bytes()});
    stream->synchronize();
    return copy;
}

int level_at(const Image& image, std::size_t plane, std::size_t x, std::size_t y) {
    const auto layout = image.layout.plane(plane);
    return std::to_integer<int>(image.buffer->host()[layout.offset + (y * layout.pitch) + x]);
}

int largest_difference(const Image& left, const Image& right) {
    REQUIRE(left.layout.width == right.layout.width);
    REQUIRE(left.layout.height == right.layout.height);
    REQUIRE(left.layout.format == right.layout.format);
    int largest = 0;
    for_each_sample(left.layout, [&](auto, auto, auto, auto offset) {
        largest = std::max(largest, std::abs(std::to_integer<int>(left.buffer->host()[offset]) -
                                             std::to_integer<int>(right.buffer->host()[offset])));
    });
    return largest;
}

fs::path clips() {
    // This program is in build/tests/host.
    return (fs::read_symlink("/proc/self/exe") / "../../../../tests/fixtures/media")
        .lexically_normal();
}

std::vector<std::size_t> packet_starts(const fs::path& file) {
    std::vector<std::size_t> starts;
    Demuxer demuxer(file);
    for (const auto packet = ffmpeg::make_packet(); demuxer.read(*packet);) {
        starts.push_back(static_cast<std::size_t>(packet->pos));
    }
    return starts;
}

Reading read_to_end(Source& source, const DeviceResources& resources) {
    const auto read = [&] {
        Reading reading;
        try {
            while (auto frame = source.read()) {
                frame->image = downloaded(frame->image, resources);
                reading.frames.push_back(std::move(*frame));
            }
        } catch (const IncompleteSource& failure) {
            reading.failure = failure.what();
        }
        return reading;
    };
    return std::async(std::launch::async, read).get();
}

std::vector<SourceFrame> read_all(Source& source, const DeviceResources& resources) {
    auto [frames, failure] = read_to_end(source, resources);
    if (!failure.empty()) FAIL_CHECK(failure);
    return std::move(frames);
}

} // namespace kernhost::testing
