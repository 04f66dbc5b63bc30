#pragma once

#include "media/image/ffmpeg.hpp"

#include <deque>
#include <optional>

namespace kernhost {

/// The frames whose packets have gone into GStreamer, in display order. Its elements round times,
/// and know nothing of a container's edits, so both are kept here.
class PendingFrames {
public:
    struct Frame {
        /// In the stream's own unit, or AV_NOPTS_VALUE.
        std::int64_t timestamp = AV_NOPTS_VALUE;
        /// What GStreamer was told, if the packet says when it is shown.
        std::optional<std::uint64_t> nanoseconds;
        /// False for one that is decoded only for the sake of others.
        bool is_shown = true;
        bool is_first_packet = false;
    };

    struct Taken {
        Frame frame;
        /// How many before it never came out.
        std::size_t missed = 0;
    };

    explicit PendingFrames(AVRational time_base) : time_base_(time_base) {}

    Frame add(const AVPacket& packet);
    /// The one with that time, or else the earliest.
    Taken take(std::optional<std::uint64_t> nanoseconds);
    [[nodiscard]] std::size_t size() const { return frames_.size(); }

private:
    AVRational time_base_;
    std::optional<std::int64_t> first_timestamp_;
    bool has_added_ = false;
    std::deque<Frame> frames_;
};

} // namespace kernhost
