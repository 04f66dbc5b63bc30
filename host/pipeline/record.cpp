#include "pipeline/record.hpp"

#include "core/json_text.hpp"
#include "core/text.hpp"
#include "pipeline/detections_json.hpp"
#include "pipeline/host_values.hpp"

#include <algorithm>
#include <cmath>
#include <ctime>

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

/// Only a live source needs it: a file's tracks are restored exactly.
std::int64_t highest_track_id(const Frame& frame, std::size_t rows) {
    if (rows == 0 || !frame.timestamp) return 0;
    const auto columns = downloaded(frame, array_names::detections);
    const auto column = columns.find("track_id");
    if (column == columns.end()) return 0;
    const auto& ids = column->second->array;
    const auto highest = [&](const auto* first) -> std::int64_t {
        return std::ranges::max(std::span(first, rows));
    };
    if (ids.dtype.kind != 'i' && ids.dtype.kind != 'u') return 0;
    if (ids.dtype.size == 4) return highest(reinterpret_cast<const std::int32_t*>(ids.address));
    if (ids.dtype.size == 8) return highest(reinterpret_cast<const std::int64_t*>(ids.address));
    return 0;
}

/// RFC 3339, to the millisecond, and quoted.
std::string utc_text(double seconds) {
    const auto milliseconds = std::llround(seconds * 1000);
    const std::time_t whole = milliseconds / 1000;
    std::tm parts{};
    gmtime_r(&whole, &parts);
    return formatted(R"("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z")", parts.tm_year + 1900,
                     parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec,
                     milliseconds % 1000);
}

std::string error_json(const FrameError& error) {
    const auto first_line = std::string_view(error.message).substr(0, error.message.find('\n'));
    return formatted(R"({{"stage":{},"action":"{}","message":{}}})", json_string(error.stage),
                     on_error_names.at(static_cast<std::size_t>(error.action)),
                     json_string(first_line));
}

} // namespace

FrameResult begin_result(const Frame& frame) {
    FrameResult result{.source = frame.source->number,
                       .index = frame.index,
                       .time = frame.time,
                       .picture_file = frame.picture_file,
                       .picture = frame.download,
                       .place = frame.place,
                       .wants_preview = frame.wants_preview,
                       .timestamp = frame.timestamp};
    const auto& source = frame.source->spec;
    const bool by_own_path = !frame.picture_file.empty() && !source.has_own_name;
    auto& out = result.record;
    out = formatted(R"({{"version":1,"source":{},"frame":{},"time":)",
                    json_string(by_own_path ? frame.picture_file.string() : source.name),
                    frame.index);
    append_json(out, frame.time);
    if (frame.timestamp) out += R"(,"timestamp":)" + utc_text(*frame.timestamp);
    if (frame.dropped_before > 0) out += formatted(R"(,"dropped":{})", frame.dropped_before);
    if (frame.follows_restart) out += R"(,"restart":true)";
    if (!frame.picture_file.empty() && source.has_own_name) {
        out += R"(,"file":)" + json_string(frame.picture_file.string());
    }
    out += formatted(R"(,"width":{},"height":{},"detections":[)", frame.image.layout.width,
                     frame.image.layout.height);
    return result;
}

void finish_result(FrameResult& result, const Frame& frame) {
    auto& out = result.record;
    result.detection_count = append_detections(out, frame);
    result.highest_track_id = highest_track_id(frame, result.detection_count);
    result.fell_back = frame.fell_back || (frame.error && frame.error->action == OnError::rollback);
    out += R"(],"meta":)" + meta_of(frame);
    if (!frame.skipped.empty()) {
        std::vector<std::string> names;
        std::ranges::transform(frame.skipped, std::back_inserter(names), json_string);
        out += R"(,"skipped":[)" + joined(names, ",") + "]";
    }
    if (frame.fell_back) out += R"(,"fallback":true)";
    if (frame.error) out += R"(,"error":)" + error_json(*frame.error);
    out += '}';
}

} // namespace kernhost
