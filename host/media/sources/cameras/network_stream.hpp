#pragma once

#include "media/image/ffmpeg.hpp"
#include "media/sources/cameras/watchdog.hpp"

extern "C" {
#include <libavformat/avformat.h>
}

#include <optional>

namespace kernhost {

/// Reads the video packets of an RTSP or HTTP stream. Its errors repeat nothing of the URI.
class NetworkStream : Immovable {
public:
    /// Throws InputError for a URI that can never work.
    NetworkStream(const std::string& uri, Watchdog& watchdog);
    ~NetworkStream();

    void connect();
    /// Throws Error when the stream ends or stalls.
    void read(AVPacket& packet);

    /// As in "RTSP over TCP".
    [[nodiscard]] std::string_view protocol() const;
    /// Known once a packet has been read.
    [[nodiscard]] const AVStream& video() const { return *video_; }
    /// False where FFmpeg makes the timestamps up.
    [[nodiscard]] bool has_clock() const;

private:
    enum class Transport : std::uint8_t { rtsp_tcp, rtsp_udp, http };

    static int gives_up(void* self) noexcept;
    const AVInputFormat* open_http();
    void check(int status) const;

    Watchdog& watchdog_;
    Transport transport_ = Transport::rtsp_tcp;
    std::string url_;
    std::optional<std::chrono::steady_clock::time_point> closing_deadline_;
    std::unique_ptr<AVIOContext, ffmpeg::Deleter<avio_closep>> http_;
    std::unique_ptr<AVFormatContext, ffmpeg::Deleter<avformat_close_input>> context_;
    const AVStream* video_ = nullptr;
};

} // namespace kernhost
