#include "outputs/datasets/annotations.hpp"

#include "core/error.hpp"

#include <charconv>
#include <cmath>

namespace kernhost {
namespace {

/// The number that a record's text gives, so that 0.1F is 0.1 and not 0.100000001.
template <class Number> double as_written(Number value) {
    if (!std::isfinite(value)) return 0;
    std::array<char, 32> digits{};
    double written = 0;
    std::from_chars(digits.begin(), std::to_chars(digits.begin(), digits.end(), value).ptr,
                    written);
    return written;
}

void require_shape(bool is_right, const Column& column) {
    if (is_right) return;
    throw Error("for COCO and YOLO outputs, 'keypoints' must be rows of 2 or 3 numbers, 'obb' 5 "
                "numbers, and 'mask_rle' a list of run lengths, which '{}' is not",
                column.name);
}

/// Reads a column's values one after another.
auto reader_of(const Column& column) {
    return [&column, next = std::size_t{0}]() mutable {
        return column.values.visit(next++, [](auto value) { return as_written(value); });
    };
}

void add_keypoints(std::span<Annotation> annotations, const Column& column) {
    const auto& shape = column.shape;
    require_shape(!column.lengths && shape.size() == 2 && shape[1] >= 2, column);
    auto next = reader_of(column);
    for (auto& annotation : annotations) {
        annotation.keypoints.resize(shape[0]);
        for (auto& [place, visibility] : annotation.keypoints) {
            place = {next(), next()};
            if (shape[1] > 2) visibility = next();
            for (auto further = shape[1] - 3; further > 0; --further) next();
        }
    }
}

void add_oriented_boxes(std::span<Annotation> annotations, const Column& column) {
    require_shape(!column.lengths && column.shape.size() == 1 && column.shape[0] >= 5, column);
    auto next = reader_of(column);
    for (auto& annotation : annotations) {
        annotation.obb = {{next(), next()}, next(), next(), next()};
        for (auto further = column.shape[0] - 5; further > 0; --further) next();
    }
}

void add_masks(std::span<Annotation> annotations, const Column& column) {
    require_shape(column.shape.size() == (column.lengths ? 0 : 1), column);
    for (std::size_t row = 0, next = 0; row < annotations.size(); ++row) {
        annotations[row].has_mask = true;
        for (auto left = column.lengths ? (*column.lengths)[row] : column.shape[0]; left > 0;
             --left) {
            annotations[row].mask_runs.push_back(column.values.as<std::int64_t>(next++));
        }
    }
}

void add_track_ids(std::span<Annotation> annotations, const Column& column) {
    if (!column.values.are_integers() || !column.shape.empty() || column.lengths || column.names)
        return;
    for (std::size_t row = 0; row < annotations.size(); ++row) {
        annotations[row].track_id = column.values.as<std::int64_t>(row);
    }
}

} // namespace

std::array<Point, 4> OrientedBox::corners() const {
    const auto corner = [&](double along, double across) {
        return Point{.x = centre.x + along * std::cos(radians) - across * std::sin(radians),
                     .y = centre.y + along * std::sin(radians) + across * std::cos(radians)};
    };
    return {corner(width / 2, height / 2), corner(width / 2, -height / 2),
            corner(-width / 2, -height / 2), corner(-width / 2, height / 2)};
}

std::vector<Annotation> annotations_of(const Detections& found) {
    std::vector<Annotation> annotations;
    for (std::size_t row = 0; row < found.size(); ++row) {
        const auto& [left, top, right, bottom] = found.boxes[row];
        annotations.push_back(
            {.class_id = found.class_ids[row],
             .label = found.label_of(row),
             .score = as_written(found.scores[row]),
             .box = {as_written(left), as_written(top), as_written(right), as_written(bottom)}});
    }
    if (const auto* column = found.find("keypoints")) add_keypoints(annotations, *column);
    if (const auto* column = found.find("obb")) add_oriented_boxes(annotations, *column);
    if (const auto* column = found.find("mask_rle")) add_masks(annotations, *column);
    if (const auto* column = found.find("track_id")) add_track_ids(annotations, *column);
    return annotations;
}

} // namespace kernhost
