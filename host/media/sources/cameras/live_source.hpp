#pragma once

#include "media/sources/source.hpp"

namespace kernhost {

/// Whether `uri` is a URL, a video device, a secret or a `gst:` pipeline, and is neither a file's
/// name nor a pipeline that reads only files.
bool is_live(const std::string& uri);

/// Connects at the first read, and again after each failure. Throws InputError only for a URI that
/// can never work.
std::unique_ptr<Source> open_live(const std::string& uri, const DeviceResources& resources);

} // namespace kernhost
