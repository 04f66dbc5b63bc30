#pragma once

#include "outputs/segments.hpp"
#include "pipeline/sink.hpp"

namespace kernhost {

/// Writes the final pictures as H.264 in fragmented MP4. Several sources get a file each:
/// "out.mp4" becomes "out-NAME.mp4". After a crash or a failed write, it goes on in a numbered
/// file.
std::unique_ptr<Sink> make_video_sink(const fs::path& file, const Rotation& rotation = {});

} // namespace kernhost
