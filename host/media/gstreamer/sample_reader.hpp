#pragma once

#include "core/immovable.hpp"
#include "media/gstreamer/api.hpp"
#include "media/image/ffmpeg.hpp"

namespace kernhost::gst {

/// Makes a pipeline's samples into frames. Destroy it before that pipeline.
class SampleReader : Immovable {
public:
    virtual ~SampleReader() = default;

    /// The frame lasts until the next call, or `release`.
    virtual AVFrame& read(void* sample) = 0;
    /// Gives the last sample back to its pool.
    virtual void release() {}
    /// For the log, after the first frame.
    [[nodiscard]] virtual std::string_view description() const = 0;
};

/// The caps of what a host reader takes. GStreamer converts any other format to the nearest.
std::string host_caps();
/// For samples in ordinary memory, which it reads in place.
std::unique_ptr<SampleReader> make_host_reader(const Api& api);

/// Throws Error unless the sample is raw video.
VideoInfo video_info_of(const Api& api, void* sample);
/// Empty if the sample has none.
std::optional<std::uint64_t> nanoseconds_of(const Api& api, void* sample);

} // namespace kernhost::gst
