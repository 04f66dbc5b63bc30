#pragma once

#include "core/files.hpp"
#include "media/image.hpp"

namespace kernhost {

/// What is known of a source before its first frame.
struct SourceSummary {
    /// Its name, else its URI.
    std::string name;
    std::optional<std::int64_t> frame_count;
    double frame_rate = 25;
    /// As given to open_source, so that no output replaces an input. If empty, `name` is used.
    std::string uri;
};

/// A frame that has been through every stage.
struct FrameResult {
    /// The source's place in the pipeline's list.
    std::size_t source = 0;
    std::int64_t index = 0;
    double time = 0;
    /// The file, when the frame was a picture.
    fs::path picture_file;
    /// One JSON object, with no line end.
    std::string record;
    std::size_t detection_count = 0;
    /// The final picture in host memory (Buffer::host), when a sink wants pictures.
    std::optional<Image> picture;
};

/// Takes results, in order within each source, on one thread.
class Sink : Immovable {
public:
    virtual ~Sink() = default;

    [[nodiscard]] virtual bool wants_pictures() const { return false; }
    /// Called once, when everything has loaded. Nothing on disk changes before this.
    virtual void start(std::span<const SourceSummary> sources) = 0;
    virtual void write(const FrameResult& result) = 0;
    /// Completes the files. Also called after a failure, so that what was written stays usable.
    virtual void finish() = 0;
};

} // namespace kernhost
