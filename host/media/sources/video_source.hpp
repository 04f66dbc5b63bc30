#pragma once

#include "media/sources/source.hpp"

namespace kernhost {

/// Decodes in hardware where it can. Throws InputError when it has no frame to give.
std::unique_ptr<Source> open_video(const fs::path& file, const DeviceResources& resources);

} // namespace kernhost
