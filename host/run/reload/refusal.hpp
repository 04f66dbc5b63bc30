#pragma once

#include "run/run_events.hpp"

namespace kernhost {

/// Finds the first "FILE:LINE" of `message` that names one of the files, and the text there.
/// Whatever looks like a URL loses its credentials.
Refused locate_refusal(const std::string& message, const FileVersions& files);

} // namespace kernhost
