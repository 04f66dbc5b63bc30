#include "media/jetson/pending_frames.hpp"

#include <algorithm>
#include <utility>

namespace kernhost {
namespace {

constexpr int nanoseconds_a_second = 1'000'000'000;
/// GStreamer has no negative times, and frames may be shown before the first packet's.
constexpr std::int64_t first_packet_nanoseconds = std::int64_t{60} * nanoseconds_a_second;
constexpr std::uint64_t rounding_nanoseconds = 100'000;

} // namespace

PendingFrames::Frame PendingFrames::add(const AVPacket& packet) {
    Frame frame{.timestamp = packet.pts == AV_NOPTS_VALUE ? packet.dts : packet.pts,
                .is_shown = (packet.flags & AV_PKT_FLAG_DISCARD) == 0,
                .is_first_packet = !std::exchange(has_added_, true)};
    auto place = frames_.end();
    if (packet.pts != AV_NOPTS_VALUE) {
        if (!first_timestamp_) first_timestamp_ = packet.pts;
        const auto time =
            first_packet_nanoseconds + av_rescale_q(packet.pts - *first_timestamp_, time_base_,
                                                    {.num = 1, .den = nanoseconds_a_second});
        if (time >= 0) frame.nanoseconds = static_cast<std::uint64_t>(time);
        place = std::ranges::find_if(frames_, [&](const Frame& other) {
            return other.nanoseconds && other.timestamp > frame.timestamp;
        });
    }
    frames_.insert(place, frame);
    return frame;
}

PendingFrames::Taken PendingFrames::take(std::optional<std::uint64_t> nanoseconds) {
    if (frames_.empty()) return {};
    auto found = std::ranges::find_if(frames_, [&](const Frame& frame) {
        if (!nanoseconds || !frame.nanoseconds) return false;
        const auto [earlier, later] = std::minmax(*nanoseconds, *frame.nanoseconds);
        return later - earlier < rounding_nanoseconds;
    });
    if (found == frames_.end()) found = frames_.begin();
    const Taken taken{.frame = *found, .missed = static_cast<std::size_t>(found - frames_.begin())};
    frames_.erase(frames_.begin(), found + 1);
    return taken;
}

} // namespace kernhost
