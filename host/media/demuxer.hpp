#pragma once

#include "core/files.hpp"
#include "media/ffmpeg.hpp"
#include "media/orientation.hpp"

extern "C" {
#include <libavformat/avformat.h>
}

namespace kernhost {

/// Reads the packets of a file's main video stream. Its errors leave the file's name to the caller.
class Demuxer {
public:
    explicit Demuxer(const fs::path& file);

    [[nodiscard]] const AVStream& stream() const { return *stream_; }
    [[nodiscard]] double frame_rate() const;
    [[nodiscard]] std::optional<std::int64_t> frame_count() const;
    [[nodiscard]] Orientation orientation() const;
    /// Adds the container's cropping, if it leaves a picture, to the codec's own.
    void add_cropping(AVFrame& frame) const;

    /// False at the end.
    bool read(AVPacket& packet);
    /// Whether data was missing so far; a short file is known only at its end.
    [[nodiscard]] bool met_damage() const { return met_damage_; }

private:
    [[nodiscard]] std::span<const std::uint8_t> side_data(AVPacketSideDataType type) const;
    [[nodiscard]] std::optional<double> declared_seconds() const;

    std::unique_ptr<AVFormatContext, ffmpeg::Deleter<avformat_close_input>> context_;
    AVStream* stream_ = nullptr;
    /// How far the packets of any stream have reached.
    double seconds_read_ = 0;
    bool met_damage_ = false;
};

} // namespace kernhost
