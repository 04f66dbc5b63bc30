#pragma once

#include "media/image/frame_converter.hpp"

namespace kernhost {

/// The ticks a second of the encoder's timestamps.
constexpr int h264_clock_rate = 90000;

/// The limited-range 4:2:0 shape, of a size that encoders and browsers take, nearest to `frame`.
FrameConverter::Shape h264_shape_for(const AVFrame& frame);

/// Throws InputError for a KERNHOST_ENCODER that means nothing.
void check_encoder_choice();

/// NVENC if it opens, else OpenH264. KERNHOST_ENCODER=software leaves NVENC out.
ffmpeg::CodecPtr open_h264_encoder(const FrameConverter::Shape& shape, double frame_rate);

} // namespace kernhost
