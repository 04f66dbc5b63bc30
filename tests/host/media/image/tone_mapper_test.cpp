#include "media/image/tone_mapper.hpp"
#include "media/pictures.hpp"

#include <catch2/catch_test_macros.hpp>

namespace kernhost::testing {
namespace {

constexpr int black = 64;
constexpr int peak = 940;

/// The level that each 10-bit grey is mapped to.
std::vector<int> grey_levels(AVColorTransferCharacteristic transfer) {
    const auto frame = ffmpeg::make_frame();
    ffmpeg::reserve_pixels(*frame, 1024, 1, AV_PIX_FMT_YUV420P10);
    frame->color_trc = transfer;
    const auto row = [&](int plane) {
        return reinterpret_cast<std::uint16_t*>(frame->data[plane]);
    };
    for (std::uint16_t code = 0; code < 1024; ++code) {
        row(0)[code] = code;
        row(1)[code / 2] = row(2)[code / 2] = 512;
    }
    const auto rgb = painted({.width = 1024, .height = 1});
    ToneMapper().map(*frame, rgb);
    std::vector<int> levels(1024);
    for (std::size_t x = 0; x < levels.size(); ++x) levels[x] = level_at(rgb, 0, (3 * x) + 1, 0);
    return levels;
}

TEST_CASE("HDR's greys rise smoothly through reference white, and highlights stay apart") {
    // BT.2408's signals for an 18% grey card of 26 nits, and for reference white.
    for (const auto& [transfer, card, white] : {std::tuple(AVCOL_TRC_SMPTE2084, 0.38, 0.58),
                                                std::tuple(AVCOL_TRC_ARIB_STD_B67, 0.38, 0.75)}) {
        CAPTURE(transfer);
        const auto levels = grey_levels(transfer);
        const auto at = [&](double signal) {
            return levels.at(black + std::lround(signal * (peak - black)));
        };
        CHECK(levels.front() == 0);
        CHECK(at(0) == 0);
        CHECK(std::abs(at(card) - 108) <= 1);
        CHECK(std::abs(at(white) - 244) <= 1);
        CHECK(at(white + 0.05) > at(white) + 3);
        CHECK(at(white + 0.2) > at(white + 0.05));
        CHECK(at(1) >= 254);
        for (int code = black + 4; code < 1024; ++code) {
            const int step = levels.at(code) - levels.at(code - 1);
            CHECK((step == 0 || step == 1 || step == 2));
        }
    }
}

} // namespace
} // namespace kernhost::testing
