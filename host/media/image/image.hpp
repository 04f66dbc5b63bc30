#pragma once

#include "device/memory_pool.hpp"

#include <array>

namespace kernhost {

// The values of these two are those of kh::Format and kh::Color in <kernhost/image.cuh>.
enum class PixelFormat : std::uint8_t { gray, rgb, bgr, nv12, yuv420p, yuv422p, yuv444p };
enum class ColorSpace : std::uint8_t { bt601_limited, bt601_full, bt709_limited, bt709_full };

constexpr std::array<std::string_view, 7> pixel_format_names = {
    "gray", "rgb", "bgr", "nv12", "yuv420p", "yuv422p", "yuv444p"};
constexpr std::array<std::string_view, 4> color_space_names = {"bt601-limited", "bt601-full",
                                                               "bt709-limited", "bt709-full"};

constexpr int max_picture_side = 32768;

struct PlaneLayout {
    std::size_t offset = 0;
    std::size_t pitch = 0;
    std::size_t width = 0;
    std::size_t height = 0;
    std::size_t channels = 1;

    [[nodiscard]] std::size_t row_bytes() const { return width * channels; }
};

/// A picture's size and format, which fix where its bytes lie. Gray, RGB and BGR are full range.
struct ImageLayout {
    int width = 0;
    int height = 0;
    PixelFormat format = PixelFormat::rgb;
    ColorSpace color = ColorSpace::bt601_full;
    /// A pixel's width over its height when the picture is shown.
    float pixel_aspect = 1;

    bool operator==(const ImageLayout&) const = default;

    [[nodiscard]] std::size_t plane_count() const;
    /// Subsampled planes round odd sizes up.
    [[nodiscard]] PlaneLayout plane(std::size_t index) const;
    [[nodiscard]] std::size_t bytes() const;
};

/// What a kernel gets for a kh::Image.
struct ImageDescriptor {
    std::array<DevicePtr, 3> planes{};
    std::array<int, 3> pitches{};
    int width = 0;
    int height = 0;
    int format = 0;
    int color = 0;
    float pixel_aspect = 1;
};

/// An application's own picture, whose planes lie where it says and not where the layout does.
class LentPicture final : public Buffer {
public:
    LentPicture(std::shared_ptr<Device> device, const ImageDescriptor& where)
        : Buffer(std::move(device), where.planes[0], 0), descriptor(where) {}

    const ImageDescriptor descriptor;
};

/// An upright picture of 8 bits a sample, with all its planes in one buffer. A frame's may be a
/// LentPicture, so stages find its planes through `descriptor`.
struct Image {
    ImageLayout layout;
    std::shared_ptr<Buffer> buffer;

    bool operator==(const Image&) const = default;

    [[nodiscard]] ImageDescriptor descriptor() const;
};

/// Throws InputError for a side below 1 or above max_picture_side.
void check_picture_size(std::int64_t width, std::int64_t height);

/// The frame pool is the memory pool: pictures of one size keep reusing the same few blocks.
Image allocate_image(MemoryPool& pool, const ImageLayout& layout);

} // namespace kernhost
