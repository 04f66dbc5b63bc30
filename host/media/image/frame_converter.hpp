#pragma once

#include "media/image/ffmpeg.hpp"

struct SwsContext;

namespace kernhost {

/// Changes the size, format, matrix and range of host frames, and keeps its tables between calls.
class FrameConverter {
public:
    struct Shape {
        int width = 0;
        int height = 0;
        AVPixelFormat format = AV_PIX_FMT_NONE;
        AVColorSpace matrix = AVCOL_SPC_UNSPECIFIED;
        bool full_range = true;
        /// For an encoder to tag its stream with. Converting takes no notice of it.
        float pixel_aspect = 1;

        bool operator==(const Shape&) const = default;
    };

    static Shape shape_of(const AVFrame& frame);

    /// The result lasts until the next call.
    AVFrame& convert(const AVFrame& frame, const Shape& shape);

private:
    struct FreeScaler {
        void operator()(SwsContext* scaler) const;
    };

    void prepare(const Shape& from, const Shape& to);

    std::unique_ptr<SwsContext, FreeScaler> scaler_;
    Shape from_;
    Shape to_;
    ffmpeg::FramePtr result_ = ffmpeg::make_frame();
};

} // namespace kernhost
