#include "outputs/datasets/mask.hpp"

#include <algorithm>
#include <cmath>

namespace kernhost {
namespace {

/// Calls `use(y, first x, end x)` for each stretch of set pixels in a row.
template <class Use>
void for_each_stretch(std::span<const std::int64_t> runs, int width, int height, const Use& use) {
    const auto total = std::int64_t{width} * height;
    std::int64_t at = 0;
    for (std::size_t index = 0; index < runs.size(); ++index) {
        const auto end = at + std::clamp<std::int64_t>(runs[index], 0, total - at);
        while (index % 2 == 1 && at < end) {
            const auto x = at % width;
            const auto length = std::min(end - at, width - x);
            use(static_cast<int>(at / width), static_cast<int>(x), static_cast<int>(x + length));
            at += length;
        }
        at = end;
    }
}

/// Five bits a letter, lowest first, in two's complement; a sixth says that more follow.
void append_packed(std::string& out, std::int64_t value) {
    for (; value < -16 || value > 15; value >>= 5)
        out += static_cast<char>('0' + 32 + (value & 31));
    out += static_cast<char>('0' + (value & 31));
}

auto nearest(std::vector<Point>& points, const Point& to) {
    return std::ranges::min_element(points, {}, [&](const Point& point) {
        return std::abs(point.x - to.x) + std::abs(point.y - to.y);
    });
}

/// Makes `polygon` go out to `loop`, round it, and back the same way.
void attach(std::vector<Point>& polygon, std::vector<Point> loop) {
    if (polygon.empty()) {
        polygon = std::move(loop);
        return;
    }
    const auto from = nearest(polygon, loop.front());
    std::ranges::rotate(loop, nearest(loop, *from));
    loop.push_back(loop.front());
    loop.push_back(*from);
    polygon.insert(from + 1, loop.begin(), loop.end());
}

} // namespace

Mask::Mask(std::span<const std::int64_t> runs, int width, int height)
    : width_(width), height_(height), left_(width), top_(height) {
    for_each_stretch(runs, width, height, [&](int y, int first, int end) {
        left_ = std::min(left_, first);
        right_ = std::max(right_, end);
        top_ = std::min(top_, y);
        bottom_ = y + 1;
    });
    if (bottom_ == 0) return;
    pixels_.resize(index_of(left_, bottom_));
    for_each_stretch(runs, width, height, [&](int y, int first, int end) {
        std::fill_n(pixels_.begin() + static_cast<std::ptrdiff_t>(index_of(first, y)), end - first,
                    true);
    });
}

std::string Mask::coco_counts() const {
    std::vector<std::int64_t> counts = {0};
    const auto add = [&](bool set, std::int64_t length) {
        if (length == 0) return;
        if (set != (counts.size() % 2 == 0)) counts.push_back(0);
        counts.back() += length;
    };
    std::int64_t done = 0;
    for (int x = left_; x < right_; ++x) {
        const auto column = std::int64_t{x} * height_;
        add(false, column + top_ - done);
        for (int y = top_; y < bottom_; ++y) add(at(x, y), 1);
        done = column + bottom_;
    }
    add(false, std::int64_t{width_} * height_ - done);

    std::string text;
    for (std::size_t index = 0; index < counts.size(); ++index) {
        append_packed(text, counts[index] - (index > 2 ? counts[index - 2] : 0));
    }
    return text;
}

std::vector<Point> Mask::outline() const {
    std::vector<Point> polygon;
    std::vector<bool> traced(pixels_.size());
    // Every border, a hole's too, runs along the top of some set pixel.
    for (int y = top_; y < bottom_; ++y) {
        for (int x = left_; x < right_; ++x) {
            if (at(x, y) && !at(x, y - 1) && !traced[index_of(x, y)]) {
                attach(polygon, trace(x, y, traced));
            }
        }
    }
    return polygon;
}

std::size_t Mask::index_of(int x, int y) const {
    return static_cast<std::size_t>(y - top_) * (right_ - left_) + (x - left_);
}

bool Mask::at(int x, int y) const {
    return x >= left_ && x < right_ && y >= top_ && y < bottom_ && pixels_[index_of(x, y)];
}

/// Walks a border from corner to corner with the mask on its right, and returns where it turns.
std::vector<Point> Mask::trace(int x, int y, std::vector<bool>& traced) const {
    // Clockwise from east: each heading's step, and the pixel that it has on its right.
    constexpr std::array step_x = {1, 0, -1, 0};
    constexpr std::array step_y = {0, 1, 0, -1};
    constexpr std::array beside_x = {0, -1, -1, 0};
    constexpr std::array beside_y = {0, 0, -1, -1};
    const auto has_mask_beside = [&](std::size_t way) {
        return at(x + beside_x.at(way), y + beside_y.at(way));
    };
    std::vector<Point> turns;
    for (std::size_t heading = 0; heading != 0 || !traced[index_of(x, y)];) {
        if (heading == 0) traced[index_of(x, y)] = true;
        x += step_x.at(heading);
        y += step_y.at(heading);
        const auto left = (heading + 3) % 4;
        if (!has_mask_beside(left) && has_mask_beside(heading)) continue;
        heading = has_mask_beside(left) ? left : (heading + 1) % 4;
        turns.push_back({.x = static_cast<double>(x), .y = static_cast<double>(y)});
    }
    return turns;
}

} // namespace kernhost
