#pragma once

#include "media/source.hpp"

namespace kernhost {

/// Gives the files in order, skipping with a warning those that cannot be read. Throws InputError
/// naming `uri` when none can.
std::unique_ptr<Source> open_pictures(const std::string& uri, std::vector<fs::path> files,
                                      const DeviceResources& resources);

} // namespace kernhost
