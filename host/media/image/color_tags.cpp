#include "media/image/color_tags.hpp"

namespace kernhost {
namespace {

bool is_untagged(AVColorSpace matrix) {
    // Some cameras leave the field at zero, which means RGB, in what is plainly YUV video.
    return matrix == AVCOL_SPC_UNSPECIFIED || matrix == AVCOL_SPC_RESERVED ||
           matrix == AVCOL_SPC_RGB;
}

} // namespace

AVColorSpace customary_matrix(int width, int height) {
    return width >= 1280 || height > 576 ? AVCOL_SPC_BT709 : AVCOL_SPC_SMPTE170M;
}

bool has_color_space(AVColorSpace matrix) {
    return is_untagged(matrix) || matrix == AVCOL_SPC_BT709 || matrix == AVCOL_SPC_BT470BG ||
           matrix == AVCOL_SPC_SMPTE170M;
}

AVColorSpace matrix_of(const AVFrame& frame) {
    return is_untagged(frame.colorspace) ? customary_matrix(frame.width, frame.height)
                                         : frame.colorspace;
}

bool is_hdr(AVColorTransferCharacteristic transfer) {
    return transfer == AVCOL_TRC_SMPTE2084 || transfer == AVCOL_TRC_ARIB_STD_B67;
}

bool is_full_range(const AVFrame& frame) { return frame.color_range == AVCOL_RANGE_JPEG; }

ColorSpace color_space_of(const AVFrame& frame) {
    if (matrix_of(frame) == AVCOL_SPC_BT709) {
        return is_full_range(frame) ? ColorSpace::bt709_full : ColorSpace::bt709_limited;
    }
    return is_full_range(frame) ? ColorSpace::bt601_full : ColorSpace::bt601_limited;
}

void set_color_tags(AVFrame& frame, ColorSpace color) {
    const bool bt709 = color == ColorSpace::bt709_limited || color == ColorSpace::bt709_full;
    const bool full = color == ColorSpace::bt601_full || color == ColorSpace::bt709_full;
    frame.colorspace = bt709 ? AVCOL_SPC_BT709 : AVCOL_SPC_SMPTE170M;
    frame.color_range = full ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
}

} // namespace kernhost
