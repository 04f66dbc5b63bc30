#include "media/sources/scene.hpp"

#include <algorithm>
#include <cstdlib>

namespace kernhost {
namespace {

using Color = std::array<int, 3>;
enum class Outline : std::uint8_t { disc, square, triangle };

constexpr std::int64_t steps_per_pixel = 256;

/// The SplitMix64 generator: the standard distributions differ between libraries.
class Random {
public:
    Random(std::uint64_t seed, std::uint64_t topic) : state_(seed) { state_ = next() + topic; }

    std::uint64_t next() {
        state_ += 0x9e3779b97f4a7c15;
        auto bits = (state_ ^ (state_ >> 30)) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
        return bits ^ (bits >> 31);
    }

    /// Both ends are included.
    int between(int low, int high) {
        return low + static_cast<int>(next() % static_cast<std::uint64_t>(high - low + 1));
    }

private:
    std::uint64_t state_;
};

struct Shape {
    Outline outline = Outline::disc;
    int left = 0;
    int top = 0;
    int size = 1;
    Color color{};
};

/// Where a point is that bounces between 0 and `room`.
int bounced_position(Random& random, int room, int shorter_side, std::int64_t index) {
    const auto period = 2 * steps_per_pixel * std::max(room, 1);
    const std::int64_t start = random.between(0, static_cast<int>(period) - 1);
    const auto speed = steps_per_pixel * shorter_side * random.between(30, 120) / 10000;
    const auto phase = (start + (speed * (index % period + period))) % period;
    return std::min(room, static_cast<int>(std::min(phase, period - phase) / steps_per_pixel));
}

Shape shape_at(const SceneOptions& options, int id, std::int64_t index) {
    Random random(options.seed, static_cast<std::uint64_t>(id) + 1);
    const int shorter_side = std::min(options.width, options.height);
    const int smallest = ((shorter_side * 12) + 99) / 100;

    Shape shape;
    shape.outline = static_cast<Outline>(random.between(0, 2));
    shape.size = random.between(smallest, std::max(smallest, shorter_side * 30 / 100));
    for (auto& level : shape.color) level = random.between(40, 255);
    const int bright_level = random.between(210, 255);
    shape.color.at(static_cast<std::size_t>(random.between(0, 2))) = bright_level;
    shape.left = bounced_position(random, options.width - shape.size, shorter_side, index);
    shape.top = bounced_position(random, options.height - shape.size, shorter_side, index);
    return shape;
}

/// `x` and `y` count from the shape's corner. Distances are doubled to reach pixel centres.
bool covers(const Shape& shape, int x, int y) {
    const int across = (2 * x) + 1 - shape.size;
    const int down = (2 * y) + 1 - shape.size;
    if (shape.outline == Outline::triangle) return std::abs(across) <= y + 1;
    if (shape.outline == Outline::square) return true;
    return (across * across) + (down * down) <= shape.size * shape.size;
}

void draw_shape(const Shape& shape, std::byte* rgb, std::size_t pitch) {
    for (int y = 0; y < shape.size; ++y) {
        auto* pixel = rgb + (static_cast<std::size_t>(shape.top + y) * pitch) +
                      (static_cast<std::size_t>(shape.left) * 3);
        for (int x = 0; x < shape.size; ++x, pixel += 3) {
            if (!covers(shape, x, y)) continue;
            std::ranges::transform(shape.color, pixel,
                                   [](int level) { return static_cast<std::byte>(level); });
        }
    }
}

/// `count` colours that glide between random dark ones.
std::vector<Color> color_ramp(Random& random, int count, int span) {
    const auto dark = [&] {
        return Color{random.between(4, 50), random.between(4, 50), random.between(4, 50)};
    };
    std::vector<Color> ramp(static_cast<std::size_t>(count));
    Color from{};
    Color to = dark();
    int position = 0;
    for (auto& color : ramp) {
        const int step = position++ % span;
        if (step == 0) {
            from = to;
            to = dark();
        }
        std::ranges::transform(from, to, color.begin(), [&](int first, int last) {
            return ((first * (span - step)) + (last * step)) / span;
        });
    }
    return ramp;
}

/// A soft plaid, from one ramp across and one down, with a grain of 2x2 pixels.
void draw_background(const SceneOptions& options, std::byte* rgb, std::size_t pitch) {
    Random random(options.seed, 0);
    const int shorter_side = std::min(options.width, options.height);
    const int span = std::max(2, shorter_side * random.between(5, 40) / 100);
    const auto columns = color_ramp(random, options.width, span);
    const auto rows = color_ramp(random, options.height, span);
    const auto grain_seed = random.next();

    for (std::size_t y = 0; y < rows.size(); ++y) {
        Random grain_source(grain_seed, y / 2);
        auto* pixel = rgb + (y * pitch);
        const Color row = rows[y];
        int grain = 0;
        for (std::size_t x = 0; x < columns.size(); ++x, pixel += 3) {
            if (x % 2 == 0) grain = static_cast<int>(grain_source.next() % 16);
            pixel[0] = static_cast<std::byte>(columns[x][0] + row[0] + grain);
            pixel[1] = static_cast<std::byte>(columns[x][1] + row[1] + grain);
            pixel[2] = static_cast<std::byte>(columns[x][2] + row[2] + grain);
        }
    }
}

} // namespace

std::vector<SceneObject> scene_objects(const SceneOptions& options, std::int64_t index) {
    std::vector<SceneObject> objects;
    for (int id = 0; id < options.objects; ++id) {
        const auto shape = shape_at(options, id, index);
        const auto left = static_cast<float>(shape.left);
        const auto top = static_cast<float>(shape.top);
        const auto size = static_cast<float>(shape.size);
        objects.push_back({.id = id,
                           .class_id = static_cast<int>(shape.outline),
                           .box = {left, top, left + size, top + size}});
    }
    return objects;
}

void render_scene(const SceneOptions& options, std::int64_t index, std::byte* rgb,
                  std::size_t pitch) {
    draw_background(options, rgb, pitch);
    for (int id = 0; id < options.objects; ++id) {
        draw_shape(shape_at(options, id, index), rgb, pitch);
    }
}

} // namespace kernhost
