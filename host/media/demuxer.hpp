#pragma once

#include "core/files.hpp"
#include "media/ffmpeg.hpp"
#include "media/orientation.hpp"

extern "C" {
#include <libavformat/avformat.h>
}

#include <deque>

namespace kernhost {

/// A file's first frames in display order, with timestamps in the stream's own unit.
struct FrameRange {
    std::int64_t count = 0;
    std::int64_t first_timestamp = 0;
    std::int64_t last_timestamp = 0;
};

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

    /// Opens `file` at the key frame from which the last frame of `passed` decodes: by its index if
    /// that lists every frame, else by reading packets. Empty unless just that many packets have
    /// those timestamps, which is what makes them safe to go by.
    static std::optional<Demuxer> resumed(const fs::path& file, const FrameRange& passed);

    /// False at the end.
    bool read(AVPacket& packet);
    /// Whether data was missing so far; a short file is known only at its end.
    [[nodiscard]] bool met_damage() const { return met_damage_; }

private:
    /// Returns how many frames come before the key frame that it found.
    std::optional<std::int64_t> seek_by_index(std::int64_t timestamp);
    bool advance_to_key_frame(const FrameRange& passed, std::int64_t frames_behind);
    bool read_from_file(AVPacket& packet);
    [[nodiscard]] std::span<const std::uint8_t> side_data(AVPacketSideDataType type) const;
    [[nodiscard]] std::optional<double> declared_seconds() const;

    std::unique_ptr<AVFormatContext, ffmpeg::Deleter<avformat_close_input>> context_;
    AVStream* stream_ = nullptr;
    /// Read ahead, and given out first.
    std::deque<ffmpeg::PacketPtr> waiting_;
    /// How far the packets of any stream have reached.
    double seconds_read_ = 0;
    bool met_damage_ = false;
};

} // namespace kernhost
