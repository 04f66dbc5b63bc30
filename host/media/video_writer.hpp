#pragma once

#include "core/files.hpp"
#include "media/frame_clock.hpp"
#include "media/frame_converter.hpp"
#include "media/image.hpp"

struct AVFormatContext;

namespace kernhost {

/// Writes H.264 in fragmented MP4, of which a killed process loses about the last second.
/// Throws Error naming the file.
class VideoWriter : Immovable {
public:
    /// The first frame makes the file and fixes its size.
    VideoWriter(fs::path file, double frame_rate);

    /// `image` is in host memory. One of another size is fitted in, between black bars.
    void write(const Image& image, double time);
    void finish();

private:
    struct CloseMuxer {
        void operator()(AVFormatContext* muxer) const;
    };

    void open();
    AVFrame& fitted_frame();
    void encode(const AVFrame* frame);

    fs::path file_;
    double frame_rate_;
    FrameClock clock_;
    FrameConverter converter_;
    FrameConverter::Shape shape_;
    ffmpeg::FramePtr frame_ = ffmpeg::make_frame();
    ffmpeg::FramePtr canvas_ = ffmpeg::make_frame();
    ffmpeg::PacketPtr packet_ = ffmpeg::make_packet();
    ffmpeg::CodecPtr codec_;
    std::unique_ptr<AVFormatContext, CloseMuxer> muxer_;
};

} // namespace kernhost
