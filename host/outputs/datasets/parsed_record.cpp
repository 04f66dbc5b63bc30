#include "outputs/datasets/parsed_record.hpp"

#include "core/error.hpp"

#include <nlohmann/json.hpp>

#include <cmath>

namespace kernhost {
namespace {

using Json = nlohmann::json;

/// Records hold null for NaN and infinity.
double number(const Json& value) { return value.is_null() ? 0 : value.get<double>(); }

ParsedDetection parse_detection(const Json& fields) {
    const auto& box = fields.at("box");
    ParsedDetection detection{
        .class_id = fields.at("class_id"),
        .label = fields.at("label"),
        .score = number(fields.at("score")),
        .box = {number(box.at(0)), number(box.at(1)), number(box.at(2)), number(box.at(3))},
        .has_mask = fields.contains("mask_rle")};
    for (const auto& point : fields.value("keypoints", Json())) {
        detection.keypoints.push_back(
            {.place = {.x = number(point.at(0)), .y = number(point.at(1))},
             .visibility = point.size() > 2 ? std::optional(number(point[2])) : std::nullopt});
    }
    if (detection.has_mask && !fields["mask_rle"].is_null()) {
        fields["mask_rle"].get_to(detection.mask_runs);
    }
    if (fields.contains("obb")) {
        const auto& obb = fields["obb"];
        detection.obb = {.centre = {.x = number(obb.at(0)), .y = number(obb.at(1))},
                         .width = number(obb.at(2)),
                         .height = number(obb.at(3)),
                         .radians = number(obb.at(4))};
    }
    if (const auto id = fields.value("track_id", Json()); id.is_number_integer()) {
        detection.track_id = id.get<std::int64_t>();
    }
    return detection;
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

ParsedRecord::ParsedRecord(const std::string& json) {
    try {
        const auto fields = Json::parse(json);
        timestamp = fields.value("timestamp", "");
        width = fields.at("width");
        height = fields.at("height");
        has_skipped_stages = fields.contains("skipped");
        for (const auto& each : fields.at("detections"))
            detections.push_back(parse_detection(each));
    } catch (const Json::exception& error) {
        throw Error(
            "for COCO and YOLO outputs, 'keypoints' must be rows of 2 or 3 numbers, 'obb' 5 "
            "numbers, and 'mask_rle' a list of run lengths ({})",
            std::string_view(error.what()));
    }
}

} // namespace kernhost
