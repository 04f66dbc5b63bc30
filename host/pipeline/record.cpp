#include "pipeline/record.hpp"

#include "core/json_text.hpp"
#include "core/text.hpp"
#include "pipeline/host_values.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kernhost {
namespace {

using ArraysByName = std::map<std::string_view, const NamedArray*>;

/// The host copies of the arrays whose names start with `prefix`, by the rest of their names.
ArraysByName downloaded(const Frame& frame, std::string_view prefix) {
    const auto start = formatted("{}{}", array_names::on_host, prefix);
    ArraysByName found;
    for (const auto& [name, value] : frame.arrays) {
        if (name.starts_with(start)) found[std::string_view(name).substr(start.size())] = &value;
    }
    return found;
}

template <class Value> const Value* take(ArraysByName& columns, std::string_view name) {
    return reinterpret_cast<const Value*>(columns.extract(name).mapped()->array.address);
}

/// Stages may have edited the rows, so order and clipping are settled here.
std::size_t append_detections(std::string& out, const Frame& frame) {
    auto columns = downloaded(frame, array_names::detections);
    if (columns.empty()) return 0;
    const auto capacity = columns.at("scores")->array.count();
    const auto labels = columns.at("class_ids")->labels;
    const auto count = std::clamp<std::int64_t>(*take<std::int32_t>(columns, "count"), 0, capacity);
    const auto* scores = take<float>(columns, "scores");
    const auto* boxes = take<float>(columns, "boxes");
    const auto* class_ids = take<std::int32_t>(columns, "class_ids");

    std::vector<std::int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](auto row) { return std::fmax(scores[row], -HUGE_VALF); });
    for (const auto row : order) {
        const auto class_id = class_ids[row];
        const bool has_label = labels && static_cast<std::size_t>(class_id) < labels->size();
        if (row != order.front()) out += ',';
        out += formatted(R"({{"class_id":{},"label":{},"score":)", class_id,
                         json_string(has_label ? (*labels)[class_id] : std::to_string(class_id)));
        append_json(out, scores[row]);
        out += R"(,"box":[)";
        for (int corner = 0; corner < 4; ++corner) {
            const auto limit =
                corner % 2 == 0 ? frame.image.layout.width : frame.image.layout.height;
            if (corner > 0) out += ',';
            append_json(out, std::fmin(std::fmax(boxes[4 * row + corner], 0.0F),
                                       static_cast<float>(limit)));
        }
        out += ']';
        for (const auto& [name, column] : columns) {
            out += "," + json_string(name) + ":";
            append_json(out, column->array.row(row), column->labels);
        }
        out += '}';
    }
    return order.size();
}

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
