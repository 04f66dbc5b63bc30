#include "media/image/orientation.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace kernhost {
namespace {

using namespace std::string_view_literals;

/// Empty beyond the end, so that a malformed file needs no checks of its own.
std::string_view slice(std::string_view bytes, std::size_t offset, std::size_t count) {
    return bytes.substr(std::min(offset, bytes.size()), count);
}

std::size_t number(std::string_view bytes, bool big_endian = true) {
    std::size_t value = 0;
    for (std::size_t index = 0; index < bytes.size(); ++index) {
        const char byte = bytes[big_endian ? index : bytes.size() - 1 - index];
        value = (value << 8) | static_cast<unsigned char>(byte);
    }
    return value;
}

std::string_view exif_in_jpeg(std::string_view file) {
    constexpr auto label = "Exif\0\0"sv;
    constexpr std::size_t padding = 0xffff;
    constexpr std::size_t start_of_scan = 0xffda;
    constexpr std::size_t exif_marker = 0xffe1;
    for (std::size_t offset = 2; offset < file.size() && file[offset] == '\xff';) {
        const auto marker = number(slice(file, offset, 2));
        if (marker == start_of_scan) break;
        if (marker == padding) {
            ++offset;
            continue;
        }
        const auto length = number(slice(file, offset + 2, 2));
        const auto body = slice(slice(file, offset + 2, length), 2, length);
        if (marker == exif_marker && body.starts_with(label)) return body.substr(label.size());
        offset += 2 + length;
    }
    return {};
}

std::string_view exif_in_png(std::string_view file) {
    for (std::size_t offset = 8; offset < file.size();) {
        const auto length = number(slice(file, offset, 4));
        if (slice(file, offset + 4, 4) == "eXIf") return slice(file, offset + 8, length);
        offset += 12 + length;
    }
    return {};
}

std::string_view exif_in_webp(std::string_view file) {
    for (std::size_t offset = 12; offset < file.size();) {
        const auto length = number(slice(file, offset + 4, 4), false);
        if (slice(file, offset, 4) == "EXIF") {
            const auto exif = slice(file, offset + 8, length);
            return exif.starts_with("Exif") ? slice(exif, 6, length) : exif; // As in a JPEG.
        }
        offset += 8 + length + (length % 2);
    }
    return {};
}

std::size_t orientation_tag(std::string_view exif) {
    constexpr std::size_t tag = 0x0112;
    constexpr std::size_t entry_bytes = 12;
    const auto field = [&](std::size_t offset, std::size_t bytes) {
        return number(slice(exif, offset, bytes), exif.starts_with("MM"));
    };
    const auto directory = field(4, 4);
    for (std::size_t index = 0; index < field(directory, 2); ++index) {
        const auto entry = directory + 2 + (index * entry_bytes);
        if (field(entry, 2) == tag) return field(entry + 8, 2);
    }
    return 0;
}

/// The stored plane as the upright one sees it: a corner, and the steps right and down from it.
struct Walk {
    const std::byte* corner = nullptr;
    std::ptrdiff_t right = 0;
    std::ptrdiff_t down = 0;
};

template <std::size_t Channels>
void copy_walk(const Walk& walk, const PlaneLayout& plane, std::byte* destination) {
    // In strips, so that the rows which a transposition crosses stay in the cache.
    constexpr std::size_t strip = 64;
    for (std::size_t left = 0; left < plane.width; left += strip) {
        const auto end = std::min(plane.width, left + strip);
        for (std::size_t y = 0; y < plane.height; ++y) {
            const auto* from = walk.corner + (static_cast<std::ptrdiff_t>(y) * walk.down);
            auto* to = destination + (y * plane.pitch);
            for (auto x = left; x < end; ++x) {
                std::memcpy(to + (x * Channels),
                            from + (static_cast<std::ptrdiff_t>(x) * walk.right), Channels);
            }
        }
    }
}

} // namespace

Orientation exif_orientation(std::string_view file) {
    std::string_view exif;
    if (file.starts_with("\xff\xd8")) exif = exif_in_jpeg(file);
    if (file.starts_with("\x89PNG")) exif = exif_in_png(file);
    if (file.starts_with("RIFF")) exif = exif_in_webp(file);
    switch (orientation_tag(exif)) {
    case 2: return {.flip_x = true};
    case 3: return {.flip_x = true, .flip_y = true};
    case 4: return {.flip_y = true};
    case 5: return {.transpose = true};
    case 6: return {.transpose = true, .flip_x = true};
    case 7: return {.transpose = true, .flip_x = true, .flip_y = true};
    case 8: return {.transpose = true, .flip_y = true};
    default: return {};
    }
}

Orientation matrix_orientation(std::span<const std::int32_t, 9> matrix) {
    // The stored point (x, y) is shown at (m0 x + m3 y, m1 x + m4 y).
    if (std::llabs(matrix[1]) > std::llabs(matrix[0])) {
        return {.transpose = true, .flip_x = matrix[3] < 0, .flip_y = matrix[1] < 0};
    }
    return {.flip_x = matrix[0] < 0, .flip_y = matrix[4] < 0};
}

ImageLayout upright_layout(ImageLayout stored, Orientation orientation) {
    if (orientation.transpose) {
        std::swap(stored.width, stored.height);
        stored.pixel_aspect = 1 / stored.pixel_aspect;
    }
    return stored;
}

void make_upright(const Image& stored, Orientation orientation, const Image& upright) {
    for (std::size_t index = 0; index < stored.layout.plane_count(); ++index) {
        const auto from = stored.layout.plane(index);
        const auto to = upright.layout.plane(index);
        Walk walk{.corner = stored.buffer->host() + from.offset,
                  .right = static_cast<std::ptrdiff_t>(from.channels),
                  .down = static_cast<std::ptrdiff_t>(from.pitch)};
        if (orientation.transpose) std::swap(walk.right, walk.down);
        const auto reverse = [&](std::ptrdiff_t& step, std::size_t count) {
            walk.corner += step * static_cast<std::ptrdiff_t>(count - 1);
            step = -step;
        };
        if (orientation.flip_x) reverse(walk.right, to.width);
        if (orientation.flip_y) reverse(walk.down, to.height);

        auto* destination = upright.buffer->host() + to.offset;
        if (to.channels == 1) copy_walk<1>(walk, to, destination);
        if (to.channels == 2) copy_walk<2>(walk, to, destination);
        if (to.channels == 3) copy_walk<3>(walk, to, destination);
    }
}

} // namespace kernhost
