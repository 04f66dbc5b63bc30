#pragma once

#include "media/image/ffmpeg.hpp"
#include "media/image/image.hpp"

// Between FFmpeg's colour tags and ColorSpace.

namespace kernhost {

/// The matrix that players assume for untagged video of this size.
AVColorSpace customary_matrix(int width, int height);

/// False for a matrix, such as BT.2020's, that no ColorSpace stands for.
bool has_color_space(AVColorSpace matrix);

/// The frame's matrix, or the customary one when it is untagged.
AVColorSpace matrix_of(const AVFrame& frame);
/// PQ or HLG.
bool is_hdr(AVColorTransferCharacteristic transfer);
bool is_full_range(const AVFrame& frame);
ColorSpace color_space_of(const AVFrame& frame);

void set_color_tags(AVFrame& frame, ColorSpace color);

} // namespace kernhost
