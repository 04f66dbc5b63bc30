#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

// A generated scene of moving shapes whose true boxes are known. It uses integer arithmetic only,
// so that every machine draws the same pixels.

namespace kernhost {

struct SceneOptions {
    int width = 640;
    int height = 360;
    std::int64_t frames = 150;
    int objects = 4;
    std::uint64_t seed = 0;
};

struct SceneObject {
    int id;
    /// 0 is a disc, 1 a square and 2 a triangle.
    int class_id;
    /// x1, y1, x2, y2: the outer edges of the shape's outermost pixels.
    std::array<float, 4> box;
};

/// In drawing order: a later object may cover an earlier one.
std::vector<SceneObject> scene_objects(const SceneOptions& options, std::int64_t index);

/// Fills `options.height` rows of packed RGB that lie `pitch` bytes apart.
void render_scene(const SceneOptions& options, std::int64_t index, std::byte* rgb,
                  std::size_t pitch);

} // namespace kernhost
