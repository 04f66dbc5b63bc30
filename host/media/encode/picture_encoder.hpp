#pragma once

#include "media/image/frame_converter.hpp"
#include "media/image/image.hpp"

namespace kernhost {

enum class PictureKind : std::uint8_t { jpeg, png };

/// Makes host images of any format into the bytes of picture files. Gray stays gray, and pixels
/// that are not square are stretched, since viewers ignore a picture file's tag for that.
class PictureEncoder {
public:
    std::string encode(const Image& image, PictureKind kind);

private:
    ffmpeg::FramePtr frame_ = ffmpeg::make_frame();
    FrameConverter converter_;
};

} // namespace kernhost
