#pragma once

#include "outputs/datasets/annotations.hpp"

#include <span>

namespace kernhost {

/// A record's mask, in the forms that data sets use.
class Mask {
public:
    /// `runs` go row by row over the picture, and start with zeros.
    Mask(std::span<const std::int64_t> runs, int width, int height);

    /// Run lengths column by column, packed as text: COCO's `counts`.
    [[nodiscard]] std::string coco_counts() const;

    /// One polygon along the pixels' edges; empty for an empty mask. Further parts and holes hang
    /// on by lines of no width, so that it encloses just the mask's pixels.
    [[nodiscard]] std::vector<Point> outline() const;

private:
    [[nodiscard]] std::size_t index_of(int x, int y) const;
    [[nodiscard]] bool at(int x, int y) const;
    std::vector<Point> trace(int x, int y, std::vector<bool>& traced) const;

    int width_;
    int height_;
    // Only the bounds of the set pixels are stored; the ends are exclusive.
    int left_;
    int top_;
    int right_ = 0;
    int bottom_ = 0;
    std::vector<bool> pixels_;
};

} // namespace kernhost
