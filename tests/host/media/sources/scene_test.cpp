#include "core/error.hpp"
#include "core/hash.hpp"
#include "media/pictures.hpp"
#include "media/sources/scene_source.hpp"
#include "support/devices.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <set>

namespace kernhost::testing {
namespace {

Image rendered(const SceneOptions& options, std::int64_t index) {
    auto image = painted({.width = options.width, .height = options.height},
                         [](auto, auto, auto) { return 0; });
    render_scene(options, index, image.buffer->host(), image.layout.plane(0).pitch);
    return image;
}

TEST_CASE("a scene object's box is exactly that of its pixels, and its class gives its area") {
    std::set<int> classes;
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
        const SceneOptions options{.width = 121, .height = 100, .objects = 1, .seed = seed};
        const auto image = rendered(options, 17);
        std::array<float, 4> box = {1000, 1000, 0, 0};
        float area = 0;
        for (std::size_t y = 0; y < 100; ++y) {
            for (std::size_t byte = 0; byte < std::size_t{3} * 121; byte += 3) {
                const auto at = [&](std::size_t channel) {
                    return level_at(image, 0, byte + channel, y);
                };
                if (std::max({at(0), at(1), at(2)}) < 200) continue;
                const auto left = static_cast<float>(byte) / 3;
                const auto top = static_cast<float>(y);
                box = {std::min(box[0], left), std::min(box[1], top), std::max(box[2], left + 1),
                       std::max(box[3], top + 1)};
                ++area;
            }
        }
        const auto object = scene_objects(options, 17).at(0);
        CHECK(object.box == box);
        const std::array<float, 3> filled = {0.785F, 1, 0.52F};
        const auto side = box[2] - box[0];
        CHECK(std::abs((area / side / side) - filled.at(object.class_id)) < 0.08F);
        classes.insert(object.class_id);
    }
    CHECK(classes.size() == 3);
}

TEST_CASE("scene objects move smoothly and stay inside the picture") {
    const SceneOptions options{.width = 200, .height = 100, .objects = 8, .seed = 3};
    auto previous = scene_objects(options, 0);
    for (std::int64_t index = 1; index < 1000; ++index) {
        const auto objects = scene_objects(options, index);
        for (const auto& [id, class_id, box] : objects) {
            const auto& before = previous.at(id).box;
            REQUIRE((box[0] >= 0 && box[1] >= 0 && box[2] <= 200 && box[3] <= 100));
            REQUIRE((box[2] - box[0] >= 12 && box[2] - box[0] <= 30));
            REQUIRE((std::abs(box[0] - before[0]) <= 2 && std::abs(box[1] - before[1]) <= 2));
        }
        previous = objects;
    }
    CHECK(scene_objects(options, 0).at(0).box != scene_objects(options, 20).at(0).box);
}

TEST_CASE("the scene is the one that the embedded detector was trained on") {
    const auto image = rendered({.width = 128, .height = 64, .seed = 7}, 5);
    CHECK(content_hash({reinterpret_cast<const char*>(image.buffer->host()),
                        image.layout.bytes()}) == "f3d0b39df9e1aa85aee1a449e937b36d");
}

TEST_CASE("the scene source gives the rendered frames, 25 a second") {
    for_each_device([](const DeviceResources& resources) {
        const auto source =
            open_source("scene:frames=3,width=70,height=41,objects=2,seed=7", resources);
        CHECK(source->info().frame_count == 3);
        const auto frames = read_all(*source, resources);
        REQUIRE(frames.size() == 3);
        CHECK(frames[2].time == 2.0 / 25);
        const SceneOptions options{.width = 70, .height = 41, .objects = 2, .seed = 7};
        CHECK(largest_difference(frames[2].image, rendered(options, 2)) == 0);
    });
}

TEST_CASE("a wrong scene option is explained") {
    const auto [uri, cause] = GENERATE(table<std::string, std::string>(
        {{"scene:frame=3", "did you mean 'frames'"},
         {"scene:frames=0", "frames must be a whole number of 1 or more, not '0'"},
         {"scene:width=12x", "width must be a whole number from 16 to 32768"},
         {"scene:seed", "seed must be"}}));
    CHECK_THROWS_AS(parse_scene_uri(uri), InputError);
    CHECK_THROWS_WITH(parse_scene_uri(uri), Catch::Matchers::ContainsSubstring(cause));
    CHECK(parse_scene_uri("scene:").frames == 150);
}

} // namespace
} // namespace kernhost::testing
