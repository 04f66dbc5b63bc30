#include "media/image/pixel_aspect.hpp"

#include <cmath>

namespace kernhost {

float pixel_aspect_of(const AVFrame& frame) {
    const auto tag = frame.sample_aspect_ratio;
    if (tag.num <= 0 || tag.den <= 0) return 1;
    const auto aspect = static_cast<float>(av_q2d(tag));
    const float stretch = std::max(aspect, 1 / aspect);
    return stretch < 1.01F || stretch > max_pixel_aspect ? 1 : aspect;
}

AVRational as_fraction(float pixel_aspect) {
    // With larger terms, the float's rounding would turn 4:3 into some other fraction.
    constexpr int largest_term = 4096;
    return av_d2q(pixel_aspect, largest_term);
}

void tag_as_single_field(AVFrame& frame) {
    frame.sample_aspect_ratio = as_fraction(pixel_aspect_of(frame) / 2);
    frame.flags &= ~AV_FRAME_FLAG_INTERLACED;
}

std::pair<int, int> shown_size(const ImageLayout& layout) {
    const double aspect = layout.pixel_aspect;
    if (aspect < 1) return {layout.width, static_cast<int>(std::rint(layout.height / aspect))};
    return {static_cast<int>(std::rint(layout.width * aspect)), layout.height};
}

} // namespace kernhost
