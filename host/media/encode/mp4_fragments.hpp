#pragma once

#include "core/files.hpp"
#include "media/image/frame_converter.hpp"

// The MP4 files that kernhost writes: a header and fragments, each followed by a mark.

namespace kernhost {

/// A `free` box, which players pass over and which tools that rewrite a file leave out. It says
/// that the file is kernhost's, and holds what is needed to go on with it.
struct VideoMark {
    bool live = false;
    /// The index of the source's first frame that comes after this place in the file.
    std::int64_t next_frame = 0;
    /// The source's time at the file's first frame.
    double first_time = 0;
    /// Of the encoded frames before this place.
    std::uint64_t bytes = 0;
    FrameConverter::Shape shape;
    /// The hash of the H.264 parameter sets, which all of a file's frames must share.
    std::string encoding;

    [[nodiscard]] std::string box() const;
};

struct Mp4Contents {
    enum class Kind : std::uint8_t {
        /// No file, an empty one, a pipe or a device.
        nothing,
        marked,
        /// It has no mark, but is laid out as FFmpeg lays out a fragmented file.
        fragmented,
        other,
    };

    Kind kind = Kind::nothing;
    /// The last one, and where it ends.
    VideoMark mark;
    std::uint64_t marked_bytes = 0;
    int fragments = 0;
    /// A fragment was begun after the last mark.
    bool is_torn = false;
};

/// The first fragment is enough to tell whose a live source's video is, and it is never added to.
enum class LiveVideo : std::uint8_t { to_first_fragment, to_the_end };

Mp4Contents read_mp4(const fs::path& file, LiveVideo live = LiveVideo::to_first_fragment);

/// Cuts off a fragment that is not whole, and removes a file that has no other. It leaves anything
/// but a regular file alone, and reports no error.
void keep_whole_fragments(const fs::path& file, std::uint64_t whole_bytes) noexcept;

} // namespace kernhost
