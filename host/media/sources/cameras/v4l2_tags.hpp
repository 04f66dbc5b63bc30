#pragma once

#include "media/image/ffmpeg.hpp"

#include <linux/videodev2.h>

// From what a V4L2 driver says of its pictures to FFmpeg's tags.

namespace kernhost {

void set_colors(AVFrame& frame, const v4l2_format& format);

/// Sets the interlacing and the pixels' shape. Where one field is stored after the other, the frame
/// is cut to the first.
void set_geometry(AVFrame& frame, const v4l2_pix_format& format, const v4l2_cropcap& sensor);

} // namespace kernhost
