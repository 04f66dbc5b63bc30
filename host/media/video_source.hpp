#pragma once

#include "media/source.hpp"

namespace kernhost {

/// Decodes on NVDEC where it can, else in software. Throws InputError when it has no frame to give.
std::unique_ptr<Source> open_video(const fs::path& file, const DeviceResources& resources);

} // namespace kernhost
