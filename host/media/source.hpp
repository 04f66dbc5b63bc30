#pragma once

#include "core/files.hpp"
#include "media/image.hpp"

namespace kernhost {

struct SourceFrame {
    /// In device memory that nothing else holds or is still writing.
    Image image;
    /// Seconds from the source's first frame.
    double time = 0;
    /// The file, when the frame is a picture; empty for video.
    fs::path picture;
};

struct SourceInfo {
    /// For progress only: a container's count may be missing or wrong.
    std::optional<std::int64_t> frame_count;
    /// Pictures count as 25 a second.
    double frame_rate = 25;
    /// For the log, as in "h264 1920x1080 on NVDEC" or "16 pictures".
    std::string description;
};

/// Gives upright frames in order. One thread at a time uses it.
class Source : Immovable {
public:
    virtual ~Source() = default;

    [[nodiscard]] virtual const SourceInfo& info() const = 0;
    /// Empty at the end. Throws Error when the source cannot go on.
    virtual std::optional<SourceFrame> read() = 0;
};

/// Opens a video, a picture, a folder, a glob or "scene:". Throws InputError naming `uri` and the
/// cause, and does so here rather than in `read` whenever not one frame can be had.
std::unique_ptr<Source> open_source(const std::string& uri, const DeviceResources& resources);

} // namespace kernhost
