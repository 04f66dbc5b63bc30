#pragma once

#include "media/image/ffmpeg.hpp"
#include "media/image/image.hpp"

namespace kernhost {

/// No real picture has pixels that are wider than this, or narrower than its inverse.
constexpr float max_pixel_aspect = 8;

/// From the frame's tag. It is 1 where the tag is missing, absurd, or within 1% of square, as it is
/// after a resize to an even size.
float pixel_aspect_of(const AVFrame& frame);
AVRational as_fraction(float pixel_aspect);

/// Tags a frame that holds every other row of the picture, so that it is shown twice as tall.
void tag_as_single_field(AVFrame& frame);

/// The width and height with square pixels. One side is stretched and neither shrinks, as in
/// kh::Image::shown_size.
std::pair<int, int> shown_size(const ImageLayout& layout);

} // namespace kernhost
