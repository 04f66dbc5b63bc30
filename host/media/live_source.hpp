#pragma once

#include "media/source.hpp"

namespace kernhost {

/// Whether `uri` is a URL, a `gst:` pipeline, a video device or a secret, and not a file's name.
bool is_live(const std::string& uri);

/// Connects at the first read, and again after each failure. Throws InputError only for a URI that
/// can never work.
std::unique_ptr<Source> open_live(const std::string& uri, const DeviceResources& resources);

} // namespace kernhost
