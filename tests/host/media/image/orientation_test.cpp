#include "media/image/image_uploader.hpp"
#include "media/pictures.hpp"
#include "support/devices.hpp"

#include <catch2/catch_test_macros.hpp>

namespace kernhost::testing {
namespace {

using namespace std::string_literals;

/// What `speckle` looks like once upright, worked out one sample at a time.
Image upright_speckle(const ImageLayout& stored, Orientation orientation) {
    const auto layout = upright_layout(stored, orientation);
    return painted(layout, [&](std::size_t index, std::size_t byte, std::size_t y) {
        const auto plane = layout.plane(index);
        auto x = byte / plane.channels;
        if (orientation.flip_x) x = plane.width - 1 - x;
        if (orientation.flip_y) y = plane.height - 1 - y;
        if (orientation.transpose) std::swap(x, y);
        return speckle(index, (x * plane.channels) + (byte % plane.channels), y);
    });
}

TEST_CASE("host pictures and device surfaces are made upright in all eight ways") {
    for_each_device([](const DeviceResources& resources) {
        ImageUploader uploader(resources);
        for (const auto format : {PixelFormat::gray, PixelFormat::rgb, PixelFormat::nv12}) {
            const ImageLayout layout{.width = 131, .height = 67, .format = format};
            const auto source = painted(layout);
            const auto upload = [&](Orientation orientation) {
                auto stored = uploader.host_image(layout);
                std::copy_n(source.buffer->host(), layout.bytes(), stored.buffer->host());
                return uploader.upload(stored, orientation);
            };
            const auto on_device = upload({});
            const auto planes = on_device.descriptor();
            const DeviceSurface surface{.layout = layout,
                                        .planes = planes.planes,
                                        .pitches = {layout.plane(0).pitch, layout.plane(1).pitch}};
            for (unsigned bits = 0; bits < 8; ++bits) {
                CAPTURE(format, bits);
                const Orientation orientation{.transpose = (bits & 1U) != 0,
                                              .flip_x = (bits & 2U) != 0,
                                              .flip_y = (bits & 4U) != 0};
                const auto expected = upright_speckle(layout, orientation);
                CHECK(largest_difference(downloaded(upload(orientation), resources), expected) ==
                      0);
                const auto copied = uploader.copy(surface, orientation);
                CHECK(copied.buffer != on_device.buffer);
                CHECK(largest_difference(downloaded(copied, resources), expected) == 0);
            }
        }
    });
}

TEST_CASE("EXIF orientation is read in either byte order, and a cut file is harmless") {
    const auto jpeg = [](const std::string& tiff) {
        return "\xff\xd8\xff\xe0\0\4ab\xff\xe1\0"s + static_cast<char>(tiff.size() + 8) +
               "Exif\0\0"s + tiff;
    };
    const auto big = jpeg("MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0"s);
    const auto little = jpeg("II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0\x08\0\0\0"s);
    CHECK(exif_orientation(big) == Orientation{.transpose = true, .flip_x = true});
    CHECK(exif_orientation(little) == Orientation{.transpose = true, .flip_y = true});
    for (std::size_t size = 0; size < big.size() - 2; ++size) {
        CHECK(exif_orientation(big.substr(0, size)) == Orientation{});
    }
    CHECK(exif_orientation(jpeg("MM\0*\xff\xff\xff\xff"s)) == Orientation{});
}

} // namespace
} // namespace kernhost::testing
