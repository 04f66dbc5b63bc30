#include "media/image/frame_converter.hpp"

#include "media/image/color_tags.hpp"

extern "C" {
#include <libavutil/opt.h>
#include <libswscale/swscale.h>
}

namespace kernhost {

void FrameConverter::FreeScaler::operator()(SwsContext* scaler) const { sws_freeContext(scaler); }

FrameConverter::Shape FrameConverter::shape_of(const AVFrame& frame) {
    return {.width = frame.width,
            .height = frame.height,
            .format = ffmpeg::format_of(frame),
            .matrix = matrix_of(frame),
            .full_range = is_full_range(frame)};
}

AVFrame& FrameConverter::convert(const AVFrame& frame, const Shape& shape) {
    const auto from = shape_of(frame);
    if (!scaler_ || from != from_ || shape != to_) prepare(from, shape);
    ffmpeg::reserve_pixels(*result_, shape.width, shape.height, shape.format);
    result_->colorspace = shape.matrix;
    result_->color_range = shape.full_range ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
    ffmpeg::check(sws_scale(scaler_.get(), frame.data, frame.linesize, 0, frame.height,
                            result_->data, result_->linesize),
                  "cannot convert a picture");
    return *result_;
}

void FrameConverter::prepare(const Shape& from, const Shape& to) {
    ffmpeg::route_log();
    std::unique_ptr<SwsContext, FreeScaler> scaler(sws_alloc_context());
    ffmpeg::check_allocated(scaler.get());
    const auto set = [&](const char* option, int value) {
        ffmpeg::check(av_opt_set_int(scaler.get(), option, value, 0), option);
    };
    set("srcw", from.width);
    set("srch", from.height);
    set("src_format", from.format);
    set("src_range", static_cast<int>(from.full_range));
    set("dstw", to.width);
    set("dsth", to.height);
    set("dst_format", to.format);
    set("dst_range", static_cast<int>(to.full_range));
    // The default shortcuts cost a level or more.
    set("sws_flags", SWS_BILINEAR | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT | SWS_FULL_CHR_H_INP);
    ffmpeg::check(sws_init_context(scaler.get(), nullptr, nullptr),
                  "cannot convert a picture of this format or size");

    constexpr int unchanged = 1 << 16;
    ffmpeg::check(
        sws_setColorspaceDetails(scaler.get(), sws_getCoefficients(from.matrix),
                                 static_cast<int>(from.full_range), sws_getCoefficients(to.matrix),
                                 static_cast<int>(to.full_range), 0, unchanged, unchanged),
        "cannot convert a picture's colours");
    scaler_ = std::move(scaler);
    from_ = from;
    to_ = to;
}

} // namespace kernhost
