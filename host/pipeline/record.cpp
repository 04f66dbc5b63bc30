#include "pipeline/record.hpp"

#include "core/json_text.hpp"
#include "core/text.hpp"
#include "pipeline/detections_json.hpp"
#include "pipeline/host_values.hpp"

#include <algorithm>

namespace kernhost {
namespace {

std::string meta_of(const Frame& frame) {
    std::string reports;
    for (const auto& [name, value] : downloaded(frame, array_names::report)) {
        const auto& array = value->array;
        reports += (reports.empty() ? "{" : ",") + json_string(name) + ":";
        append_json(reports, array.shape == Shape{1} ? array.row(0) : array);
    }
    if (reports.empty()) return frame.meta_json;
    reports += '}';
    return frame.meta_json == "{}" ? reports : merged_json_objects(frame.meta_json, reports);
}

} // namespace

FrameResult make_result(const Frame& frame) {
    FrameResult result{.source = frame.source->number,
                       .index = frame.index,
                       .time = frame.time,
                       .picture_file = frame.picture_file,
                       .picture = frame.download};
    const auto& source = frame.source->spec;
    const bool by_own_path = !frame.picture_file.empty() && !source.has_own_name;
    auto& out = result.record;
    out = formatted(R"({{"version":1,"source":{},"frame":{},"time":)",
                    json_string(by_own_path ? frame.picture_file.string() : source.name),
                    frame.index);
    append_json(out, frame.time);
    if (!frame.picture_file.empty() && source.has_own_name) {
        out += R"(,"file":)" + json_string(frame.picture_file.string());
    }
    out += formatted(R"(,"width":{},"height":{},"detections":[)", frame.image.layout.width,
                     frame.image.layout.height);
    result.detection_count = append_detections(out, frame);
    out += R"(],"meta":)" + meta_of(frame);
    if (!frame.skipped.empty()) {
        std::vector<std::string> names;
        std::ranges::transform(frame.skipped, std::back_inserter(names), json_string);
        out += R"(,"skipped":[)" + joined(names, ",") + "]";
    }
    out += '}';
    return result;
}

} // namespace kernhost
