#pragma once

#include "media/image/ffmpeg.hpp"
#include "media/image/image.hpp"

namespace kernhost {

/// Whether the frame is HDR, in PQ or HLG, or has BT.2020's primaries.
[[nodiscard]] bool needs_tone_mapping(const AVFrame& frame);

/// Makes such frames into the RGB of ordinary BT.709 video, and keeps its tables between calls.
///
/// It undoes the display-referred mapping of ITU-R BT.2408, which places SDR white at 203 nits, or
/// 75% of HLG's range. Light above most of that white is compressed smoothly, with its hue kept.
class ToneMapper {
public:
    /// `rgb` is a host image of the frame's size.
    void map(const AVFrame& frame, const Image& rgb);

private:
    void prepare(AVColorTransferCharacteristic transfer);

    AVColorTransferCharacteristic transfer_ = AVCOL_TRC_UNSPECIFIED;
    /// By the signal. For HLG it is the scene's light, and otherwise 1 is SDR white.
    std::vector<float> light_;
    /// By the scene's luminance: what makes HLG's light into a display's.
    std::vector<float> hlg_gain_;
    /// By the light.
    std::vector<std::uint8_t> level_;
};

} // namespace kernhost
