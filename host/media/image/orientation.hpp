#pragma once

#include "media/image/image.hpp"

namespace kernhost {

/// What makes a stored picture upright: first the transposition, then the flips.
struct Orientation {
    bool transpose = false;
    bool flip_x = false;
    bool flip_y = false;

    bool operator==(const Orientation&) const = default;
};

/// From the EXIF data in a JPEG, PNG or WebP file. No change when it is missing or malformed.
Orientation exif_orientation(std::string_view file);

/// From a video container's 3x3 display matrix, to the nearest quarter turn.
Orientation matrix_orientation(std::span<const std::int32_t, 9> matrix);

ImageLayout upright_layout(ImageLayout stored, Orientation orientation);

/// Both images are in host memory. A 4:2:2 image cannot be transposed.
void make_upright(const Image& stored, Orientation orientation, const Image& upright);

} // namespace kernhost
