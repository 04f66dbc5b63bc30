#pragma once

#include "results/record.hpp"

namespace kernhost {

struct Point {
    double x = 0;
    double y = 0;
};

struct Keypoint {
    Point place;
    /// Absent where the model gives only places.
    std::optional<double> visibility;
};

struct OrientedBox {
    Point centre;
    double width = 0;
    double height = 0;
    double radians = 0;

    [[nodiscard]] std::array<Point, 4> corners() const;
};

/// A detection as data set formats see it. NaN and infinity are 0.
struct Annotation {
    std::int64_t class_id = 0;
    std::string label;
    double score = 0;
    /// x1, y1, x2, y2.
    std::array<double, 4> box{};
    std::vector<Keypoint> keypoints;
    /// Whether the detections have masks. One that had no room has no runs.
    bool has_mask = false;
    std::vector<std::int64_t> mask_runs;
    std::optional<OrientedBox> obb;
    std::optional<std::int64_t> track_id;
};

/// Throws Error if a stage has given one of the tasks' columns another shape.
std::vector<Annotation> annotations_of(const Detections& found);

} // namespace kernhost
