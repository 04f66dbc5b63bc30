#pragma once

#include "core/files.hpp"
#include "media/frame_clock.hpp"
#include "media/frame_converter.hpp"
#include "media/image.hpp"

#include <chrono>

struct AVFormatContext;

namespace kernhost {

/// A place on an RTSP server.
struct VideoServer {
    std::string url;
    /// For messages, since the URL may hold secrets.
    std::string name;
};

/// Writes H.264 in fragmented MP4, of which a killed process loses about the last second, or
/// publishes it to a server. Throws Error naming the destination, and is of no use after that.
class VideoWriter : Immovable {
public:
    /// The first frame makes the file and fixes its size.
    VideoWriter(const fs::path& file, double frame_rate);
    /// The first frame connects. A call fails when the server keeps it waiting for some seconds.
    VideoWriter(VideoServer server, double frame_rate);

    /// `image` is in host memory. One of another size is fitted in, between black bars.
    void write(const Image& image, double time);
    void finish();

    /// Of the encoded frames so far.
    [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

private:
    struct CloseMuxer {
        void operator()(AVFormatContext* muxer) const;
    };

    void open();
    void open_file(AVFormatContext& muxer) const;
    void connect(AVFormatContext& muxer);
    /// Runs one of the muxer's calls.
    template <class Call> void send(const Call& call);
    AVFrame& fitted_frame();
    void encode(const AVFrame* frame);

    std::string url_;
    std::string name_;
    bool is_file_ = false;
    std::chrono::steady_clock::time_point deadline_;
    bool timed_out_ = false;
    std::uint64_t bytes_ = 0;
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
