#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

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

struct ParsedDetection {
    std::int64_t class_id = 0;
    std::string label;
    double score = 0;
    /// x1, y1, x2, y2.
    std::array<double, 4> box{};
    std::vector<Keypoint> keypoints;
    /// Whether the record has the field, whose value is null for a mask that did not fit.
    bool has_mask = false;
    std::vector<std::int64_t> mask_runs;
    std::optional<OrientedBox> obb;
    std::optional<std::int64_t> track_id;
};

/// What data set formats take from a record.
struct ParsedRecord {
    /// Throws Error if a stage has given one of these fields another shape.
    explicit ParsedRecord(const std::string& json);

    /// Empty unless the source is live.
    std::string timestamp;
    int width = 0;
    int height = 0;
    bool has_skipped_stages = false;
    std::vector<ParsedDetection> detections;
};

} // namespace kernhost
