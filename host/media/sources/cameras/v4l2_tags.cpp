#include "media/sources/cameras/v4l2_tags.hpp"

#include "media/image/pixel_aspect.hpp"

#include <array>
#include <cstring>

namespace kernhost {
namespace {

/// v4l2_pix_format as it has been since Linux 4.2, which is later than our headers.
struct ExtendedFormat {
    std::array<std::uint32_t, 6> geometry;
    std::uint32_t color_space;
    std::uint32_t magic;
    std::uint32_t flags;
    std::uint32_t encoding;
    std::uint32_t quantization;
    std::uint32_t transfer;
};

constexpr std::uint32_t extended_magic = 0xfeedcafe;
constexpr std::uint32_t unstated = 0;
constexpr std::uint32_t space_bt2020 = 10;
constexpr std::uint32_t encoding_bt709 = 2;
constexpr std::uint32_t encoding_extended_bt709 = 4;
constexpr std::uint32_t encoding_bt2020 = 6;
constexpr std::uint32_t full_range = 1;
constexpr std::uint32_t transfer_pq = 7;

AVColorSpace matrix_of(const ExtendedFormat& tags) {
    const auto has = [&](std::uint32_t space, std::uint32_t encoding) {
        return tags.encoding == unstated ? tags.color_space == space : tags.encoding == encoding;
    };
    if (has(space_bt2020, encoding_bt2020)) return AVCOL_SPC_BT2020_NCL;
    const bool is_bt709 =
        has(V4L2_COLORSPACE_REC709, encoding_bt709) || tags.encoding == encoding_extended_bt709;
    return is_bt709 ? AVCOL_SPC_BT709 : AVCOL_SPC_SMPTE170M;
}

} // namespace

void set_colors(AVFrame& frame, const v4l2_format& format) {
    ExtendedFormat tags{};
    std::memcpy(&tags, &format.fmt, sizeof(tags));
    if (tags.magic != extended_magic) tags.encoding = tags.quantization = tags.transfer = unstated;

    const bool is_full = tags.quantization == unstated ? tags.color_space == V4L2_COLORSPACE_JPEG
                                                       : tags.quantization == full_range;
    frame.colorspace = matrix_of(tags);
    frame.color_range = is_full ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
    frame.color_primaries = tags.color_space == space_bt2020 ? AVCOL_PRI_BT2020 : AVCOL_PRI_BT709;
    frame.color_trc = tags.transfer == transfer_pq ? AVCOL_TRC_SMPTE2084 : AVCOL_TRC_UNSPECIFIED;
}

void set_geometry(AVFrame& frame, const v4l2_pix_format& format, const v4l2_cropcap& sensor) {
    const auto field = format.field;
    const bool is_sequential = field == V4L2_FIELD_SEQ_TB || field == V4L2_FIELD_SEQ_BT;
    const bool is_woven = V4L2_FIELD_HAS_BOTH(field) && !is_sequential;
    if (is_sequential) frame.height = (frame.height + 1) / 2;
    // Where the driver does not say, NTSC's bottom field is the earlier one.
    constexpr unsigned ntsc_rows = 480;
    const bool is_bottom_first = field == V4L2_FIELD_INTERLACED_BT ||
                                 (field == V4L2_FIELD_INTERLACED && format.height == ntsc_rows);
    frame.flags = is_woven ? AV_FRAME_FLAG_INTERLACED : 0;
    if (is_woven && !is_bottom_first) frame.flags |= AV_FRAME_FLAG_TOP_FIELD_FIRST;

    frame.sample_aspect_ratio = {.num = 1, .den = 1};
    const auto [pixel_height, pixel_width] = sensor.pixelaspect;
    if (pixel_height != pixel_width && pixel_height > 0 && sensor.defrect.height > 0) {
        // A card for analogue video scales the whole of its rectangle into the frame.
        const double shown = 1.0 * sensor.defrect.width * pixel_width / pixel_height;
        frame.sample_aspect_ratio = as_fraction(
            static_cast<float>(shown / sensor.defrect.height * frame.height / frame.width));
    } else if (!is_woven && field > V4L2_FIELD_NONE && frame.width > 2 * frame.height) {
        // A narrower field, such as one of 352x288, has been scaled to the right shape.
        tag_as_single_field(frame);
    }
}

} // namespace kernhost
