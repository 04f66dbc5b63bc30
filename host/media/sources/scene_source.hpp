#pragma once

#include "media/sources/scene.hpp"
#include "media/sources/source.hpp"

namespace kernhost {

constexpr std::string_view scene_scheme = "scene:";

/// Reads "scene:frames=30,seed=7". Throws InputError for an unknown option or a wrong value.
SceneOptions parse_scene_uri(std::string_view uri);

std::unique_ptr<Source> open_scene(const SceneOptions& options, const DeviceResources& resources);

} // namespace kernhost
