#pragma once

#include "outputs/file_sink.hpp"
#include "outputs/segments.hpp"

namespace kernhost {

/// Writes the final pictures as H.264 in fragmented MP4. Several sources get a file each:
/// "out.mp4" becomes "out-NAME.mp4". After a break, a file source's video goes on in the same
/// file, and a live source's in a numbered one.
std::unique_ptr<FileSink> make_video_sink(const fs::path& file, const Rotation& rotation = {});

} // namespace kernhost
