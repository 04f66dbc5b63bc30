#include "media/image/tone_mapper.hpp"

#include "media/image/color_tags.hpp"

extern "C" {
#include <libavutil/csp.h>
#include <libavutil/pixdesc.h>
}

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace kernhost {
namespace {

using Triple = std::array<float, 3>;
using Matrix = std::array<Triple, 3>;

// Pixels go in blocks, with the arithmetic apart from the tables' look-ups. The compiler makes
// vector code only of such simple loops of a fixed length.
constexpr std::size_t block_pixels = 64;
template <class Value> using Block = std::array<Value, block_pixels>;
using ColorBlock = std::array<Block<float>, 3>;

constexpr double white_nits = 203;
/// BT.1886's, by which BT.2408 turns SDR video into light.
constexpr double display_gamma = 2.4;
/// Light up to this share of SDR white is kept as it is.
constexpr float knee = 0.8F;
constexpr int signal_steps = 4095;

constexpr Triple bt2020_luminance = {0.2627F, 0.6780F, 0.0593F};
constexpr Matrix same_gamut = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
constexpr Matrix bt2020_to_bt709 = {{{1.660491F, -0.587641F, -0.072850F},
                                     {-0.124550F, 1.132900F, -0.008349F},
                                     {-0.018151F, -0.100579F, 1.118730F}}};
constexpr Matrix display_p3_to_bt709 = {
    {{1.224940F, -0.224940F, 0}, {-0.042057F, 1.042057F, 0}, {-0.019638F, -0.078636F, 1.098274F}}};

// Tables of light go by a float's leading bits, which gives dark values as many steps as bright.
constexpr float least_light = 0x1p-24F;
constexpr unsigned dropped_bits = 15;

/// Compares floats by their bits, which needs no branch. Negative ones are less than the rest.
constexpr std::int32_t bits_of(float value) { return std::bit_cast<std::int32_t>(value); }

constexpr std::int32_t place_of(float light) {
    const auto bits = std::min(std::max(bits_of(light), bits_of(least_light)), bits_of(1));
    return (bits - bits_of(least_light)) >> dropped_bits;
}

double light_at(std::int32_t place) {
    const auto middle = (place << dropped_bits) + (1 << (dropped_bits - 1));
    return std::bit_cast<float>(bits_of(least_light) + middle);
}

// The formulas and constants of these three are BT.2100's.

double pq_nits(double signal) {
    const double power = std::pow(signal, 1 / 78.84375);
    const double ratio = std::max(power - 0.8359375, 0.0) / (18.8515625 - (18.6875 * power));
    return 10000 * std::pow(ratio, 1 / 0.1593017578125);
}

double hlg_scene_light(double signal) {
    if (signal <= 0.5) return signal * signal / 3;
    return (std::exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12;
}

/// On the reference display of 1000 nits, whose system gamma is 1.2.
double hlg_nits_for_unit_light(double luminance) { return 1000 * std::pow(luminance, 0.2); }

double light_of(double signal, AVColorTransferCharacteristic transfer) {
    if (transfer == AVCOL_TRC_SMPTE2084) return pq_nits(signal) / white_nits;
    if (transfer == AVCOL_TRC_ARIB_STD_B67) return hlg_scene_light(signal);
    return std::pow(signal, display_gamma);
}

Block<float> mixed(const Triple& weights, const ColorBlock& parts) {
    Block<float> sums;
    const auto [first, second, third] = weights;
    for (std::size_t x = 0; x < block_pixels; ++x) {
        sums[x] = (first * parts[0][x]) + (second * parts[1][x]) + (third * parts[2][x]);
    }
    return sums;
}

/// Brings light above the knee below 1, along a curve that starts at slope 1.
void roll_off(ColorBlock& light) {
    for (std::size_t x = 0; x < block_pixels; ++x) {
        const auto red_or_green = std::max(bits_of(light[0][x]), bits_of(light[1][x]));
        const auto blue_or_knee = std::max(bits_of(light[2][x]), bits_of(knee));
        const auto brightest = std::bit_cast<float>(std::max(red_or_green, blue_or_knee));
        const float excess = brightest - knee;
        const float span = excess + (1 - knee);
        const float factor = ((knee * span) + ((1 - knee) * excess)) / (span * brightest);
        light[0][x] *= factor;
        light[1][x] *= factor;
        light[2][x] *= factor;
    }
}

Block<std::int32_t> places_of(const Block<float>& light) {
    Block<std::int32_t> places;
    for (std::size_t x = 0; x < block_pixels; ++x) places[x] = place_of(light[x]);
    return places;
}

ColorBlock looked_up(const std::array<Block<std::int32_t>, 3>& places,
                     std::span<const float> table) {
    ColorBlock values;
    for (std::size_t x = 0; x < block_pixels; ++x) {
        values[0][x] = table[places[0][x]];
        values[1][x] = table[places[1][x]];
        values[2][x] = table[places[2][x]];
    }
    return values;
}

/// Makes the scene's light into a display's, by a gain that follows its luminance.
void show_hlg(ColorBlock& light, std::span<const float> gain_by_luminance) {
    const auto places = places_of(mixed(bt2020_luminance, light));
    Block<float> gains;
    for (std::size_t x = 0; x < block_pixels; ++x) gains[x] = gain_by_luminance[places[x]];
    for (auto& part : light) {
        for (std::size_t x = 0; x < block_pixels; ++x) part[x] *= gains[x];
    }
}

const Matrix& gamut_of(const AVFrame& frame) {
    if (frame.color_primaries == AVCOL_PRI_BT709) return same_gamut;
    return frame.color_primaries == AVCOL_PRI_SMPTE432 ? display_p3_to_bt709 : bt2020_to_bt709;
}

/// Reads a frame of any layout and depth as blocks of its red, green and blue signals.
class SignalRows {
public:
    explicit SignalRows(const AVFrame& frame)
        : frame_(frame), format_(*av_pix_fmt_desc_get(ffmpeg::format_of(frame))) {
        const bool is_yuv =
            format_.nb_components >= 3 && (format_.flags & AV_PIX_FMT_FLAG_RGB) == 0;
        const bool is_full = is_yuv ? is_full_range(frame) : frame.color_range != AVCOL_RANGE_MPEG;
        for (std::size_t index = 0; index < 3; ++index) {
            const auto unit = std::ldexp(1.F, format_.comp[component(index)].depth - 8);
            const bool is_chroma = is_yuv && index > 0;
            const float limited_range = is_chroma ? 224 : 219;
            const float black = is_full ? 0 : 16;
            zero_.at(index) = unit * (is_chroma ? 128 : black);
            scale_.at(index) = signal_steps / (is_full ? (256 * unit) - 1 : limited_range * unit);
            samples_.at(index).resize(static_cast<std::size_t>(frame.width) + block_pixels);
        }
        if (is_yuv) matrix_ = yuv_matrix(frame.colorspace);
    }

    void read_row(int y) {
        for (std::size_t index = 0; index < 3; ++index) read_component(index, y);
    }

    /// From column `left` of that row. Each signal is from 0 to signal_steps.
    [[nodiscard]] std::array<Block<std::int32_t>, 3> block(std::size_t left) const {
        ColorBlock values;
        for (std::size_t index = 0; index < 3; ++index) {
            const auto* samples = &samples_.at(index)[left];
            const float zero = zero_.at(index);
            const float scale = scale_.at(index);
            for (std::size_t x = 0; x < block_pixels; ++x) {
                values[index][x] = (static_cast<float>(samples[x]) - zero) * scale;
            }
        }
        const auto rounded = [&](const Triple& weights) {
            const auto sums = mixed(weights, values);
            Block<std::int32_t> signals;
            for (std::size_t x = 0; x < block_pixels; ++x) {
                // NOLINTNEXTLINE(bugprone-incorrect-roundings): negative values become 0 anyway.
                const auto signal = static_cast<std::int32_t>(sums[x] + 0.5F);
                signals[x] = std::min(std::max(signal, 0), signal_steps);
            }
            return signals;
        };
        return {rounded(matrix_[0]), rounded(matrix_[1]), rounded(matrix_[2])};
    }

private:
    static Matrix yuv_matrix(AVColorSpace tag) {
        const auto* weights = av_csp_luma_coeffs_from_avcsp(tag);
        if (weights == nullptr || tag == AVCOL_SPC_RGB) {
            weights = av_csp_luma_coeffs_from_avcsp(AVCOL_SPC_BT2020_NCL);
        }
        const auto red = static_cast<float>(av_q2d(weights->cr));
        const auto blue = static_cast<float>(av_q2d(weights->cb));
        const float green = 1 - red - blue;
        return {{{1, 0, 2 * (1 - red)},
                 {1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green},
                 {1, 2 * (1 - blue), 0}}};
    }

    /// Grey's one component stands for all three.
    [[nodiscard]] int component(std::size_t index) const {
        return format_.nb_components >= 3 ? static_cast<int>(index) : 0;
    }

    void read_component(std::size_t index, int y) {
        const int across = index > 0 ? format_.log2_chroma_w : 0;
        const int down = index > 0 ? format_.log2_chroma_h : 0;
        if (y % (1 << down) != 0) return; // The row above has the same chroma.
        const auto& place = format_.comp[component(index)];
        const int count = AV_CEIL_RSHIFT(frame_.width, across);
        auto* samples = samples_.at(index).data();
        if (format_.flags == AV_PIX_FMT_FLAG_PLANAR && place.depth > 8 && place.step == 2 &&
            place.shift == 0) {
            const std::ptrdiff_t pitch = frame_.linesize[place.plane];
            std::memcpy(samples, frame_.data[place.plane] + ((y >> down) * pitch),
                        count * sizeof(*samples));
        } else {
            std::array<const std::uint8_t*, 4> planes{};
            std::copy_n(frame_.data, planes.size(), planes.begin());
            av_read_image_line(samples, planes.data(), frame_.linesize, &format_, 0, y >> down,
                               component(index), count, 0);
        }
        for (int x = frame_.width - 1; across > 0 && x > 0; --x) samples[x] = samples[x >> across];
    }

    const AVFrame& frame_;
    const AVPixFmtDescriptor& format_;
    Triple zero_{};
    Triple scale_{};
    Matrix matrix_ = same_gamut;
    /// A row of each component, with a sample for every pixel and room for a last block.
    std::array<std::vector<std::uint16_t>, 3> samples_;
};

} // namespace

bool needs_tone_mapping(const AVFrame& frame) {
    return frame.format != AV_PIX_FMT_PAL8 &&
           (is_hdr(frame.color_trc) || frame.color_primaries == AVCOL_PRI_BT2020);
}

void ToneMapper::prepare(AVColorTransferCharacteristic transfer) {
    transfer_ = transfer;
    light_.clear();
    for (int step = 0; step <= signal_steps; ++step) {
        light_.push_back(static_cast<float>(light_of(double{1} * step / signal_steps, transfer)));
    }
    for (auto place = static_cast<std::int32_t>(level_.size()); place <= place_of(1); ++place) {
        const double light = light_at(place);
        hlg_gain_.push_back(static_cast<float>(hlg_nits_for_unit_light(light) / white_nits));
        level_.push_back(
            static_cast<std::uint8_t>(std::lround(255 * std::pow(light, 1 / display_gamma))));
    }
}

void ToneMapper::map(const AVFrame& frame, const Image& rgb) {
    if (light_.empty() || frame.color_trc != transfer_) prepare(frame.color_trc);
    const auto& gamut = gamut_of(frame);
    const auto plane = rgb.layout.plane(0);
    // Held here, since the compiler must assume that writing a byte changes any member.
    const auto* const levels = level_.data();

    SignalRows rows(frame);
    for (int y = 0; y < frame.height; ++y) {
        rows.read_row(y);
        auto* out = reinterpret_cast<std::uint8_t*>(rgb.buffer->host()) + (y * plane.pitch);
        for (std::size_t left = 0; left < plane.width; left += block_pixels) {
            auto wide = looked_up(rows.block(left), light_);
            if (transfer_ == AVCOL_TRC_ARIB_STD_B67) show_hlg(wide, hlg_gain_);
            ColorBlock light = {mixed(gamut[0], wide), mixed(gamut[1], wide),
                                mixed(gamut[2], wide)};
            if (is_hdr(transfer_)) roll_off(light);
            // A colour outside BT.709's gamut has a negative part, which is clipped.
            const std::array places = {places_of(light[0]), places_of(light[1]),
                                       places_of(light[2])};
            for (std::size_t x = 0; x < std::min(block_pixels, plane.width - left); ++x) {
                *out++ = levels[places[0][x]];
                *out++ = levels[places[1][x]];
                *out++ = levels[places[2][x]];
            }
        }
    }
}

} // namespace kernhost
