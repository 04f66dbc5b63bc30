#include "media/image/image.hpp"

#include "core/error.hpp"

namespace kernhost {
namespace {

constexpr std::size_t pitch_alignment = 64;

} // namespace

std::size_t ImageLayout::plane_count() const {
    if (format == PixelFormat::nv12) return 2;
    return format > PixelFormat::nv12 ? 3 : 1;
}

PlaneLayout ImageLayout::plane(std::size_t index) const {
    PlaneLayout result{.width = static_cast<std::size_t>(width),
                       .height = static_cast<std::size_t>(height)};
    if (format == PixelFormat::rgb || format == PixelFormat::bgr) result.channels = 3;
    if (index > 0) {
        const auto previous = plane(index - 1);
        result.offset = previous.offset + (previous.pitch * previous.height);
        if (format == PixelFormat::nv12) result.channels = 2;
        if (format != PixelFormat::yuv444p) result.width = (result.width + 1) / 2;
        if (format == PixelFormat::nv12 || format == PixelFormat::yuv420p) {
            result.height = (result.height + 1) / 2;
        }
    }
    result.pitch = (result.row_bytes() + pitch_alignment - 1) / pitch_alignment * pitch_alignment;
    return result;
}

std::size_t ImageLayout::bytes() const {
    const auto last = plane(plane_count() - 1);
    return last.offset + (last.pitch * last.height);
}

ImageDescriptor Image::descriptor() const {
    if (const auto* lent = dynamic_cast<const LentPicture*>(buffer.get())) return lent->descriptor;
    ImageDescriptor result{.width = layout.width,
                           .height = layout.height,
                           .format = static_cast<int>(layout.format),
                           .color = static_cast<int>(layout.color),
                           .pixel_aspect = layout.pixel_aspect};
    for (std::size_t index = 0; index < layout.plane_count(); ++index) {
        const auto plane = layout.plane(index);
        result.planes.at(index) = buffer->address() + plane.offset;
        result.pitches.at(index) = static_cast<int>(plane.pitch);
    }
    return result;
}

void check_picture_size(std::int64_t width, std::int64_t height) {
    if (width < 1 || height < 1 || width > max_picture_side || height > max_picture_side) {
        throw InputError("a picture of {}x{} is outside the limits: each side is 1 to {} pixels",
                         width, height, max_picture_side);
    }
}

Image allocate_image(MemoryPool& pool, const ImageLayout& layout) {
    check_picture_size(layout.width, layout.height);
    return {.layout = layout, .buffer = pool.allocate(layout.bytes())};
}

} // namespace kernhost
