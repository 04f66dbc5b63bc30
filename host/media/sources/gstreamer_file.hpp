#pragma once

#include "media/sources/source.hpp"

namespace kernhost {

/// Whether `uri` is a `gst:` pipeline whose every source element reads files. Its text decides,
/// since GStreamer's own idea of what is live leaves out cameras that are read over HTTP.
bool is_gstreamer_file(std::string_view uri);

/// Reads such a pipeline as a video file is read: every frame, once, as fast as they are taken.
/// Throws InputError when it gives no frame.
std::unique_ptr<Source> open_gstreamer_file(const std::string& uri,
                                            const DeviceResources& resources);

} // namespace kernhost
