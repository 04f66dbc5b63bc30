#pragma once

#include "core/immovable.hpp"
#include "media/image/ffmpeg.hpp"

namespace kernhost {

/// Turns packets into frames. Steps over damaged data; throws Error when its hardware fails.
class Decoder : Immovable {
public:
    /// A file wants the first, and a camera the second.
    enum class Aim : std::uint8_t { throughput, latency };

    virtual ~Decoder() = default;

    /// Call only after `receive` has given null. Null says that the video has ended.
    virtual void send(const AVPacket* packet) = 0;
    /// The next frame in display order with its cropping still to be applied, or null when there is
    /// none without another packet. It lasts until the next call.
    virtual AVFrame* receive() = 0;
    /// How often it has stepped over damage. A frame's `decode_error_flags` may tell of more.
    [[nodiscard]] virtual std::uint64_t errors() const = 0;
};

/// Why video with such a frame must be decoded into host memory to be worked on, or else empty.
std::string_view need_for_software(const AVFrame& frame);

} // namespace kernhost
