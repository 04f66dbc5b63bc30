#include "pipeline/detections_json.hpp"

#include "core/json_text.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "pipeline/host_values.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kernhost {
namespace {

template <class Value> const Value* take(ArraysByName& columns, std::string_view name) {
    return reinterpret_cast<const Value*>(columns.extract(name).mapped()->array.address);
}

/// Writes null and returns false for a range outside the items: a list that did not fit.
bool append_list(std::string& out, const Array& range, Array items) {
    const auto* values = reinterpret_cast<const std::int32_t*>(range.address);
    const std::int64_t start = values[0];
    const std::int64_t length = values[1];
    if (start < 0 || length < 0 || start + length > items.count()) {
        out += "null";
        return false;
    }
    items.address += start * items.strides.front();
    items.shape.front() = length;
    append_json(out, items);
    return true;
}

} // namespace

std::size_t append_detections(std::string& out, const Frame& frame) {
    auto columns = downloaded(frame, array_names::detections);
    if (columns.empty()) return 0;
    const auto capacity = columns.at("scores")->array.count();
    const auto labels = columns.at("class_ids")->labels;
    const auto count = std::clamp<std::int64_t>(*take<std::int32_t>(columns, "count"), 0, capacity);
    const auto* scores = take<float>(columns, "scores");
    const auto* boxes = take<float>(columns, "boxes");
    const auto* class_ids = take<std::int32_t>(columns, "class_ids");

    const auto lists = downloaded(frame, array_names::list_items);
    std::map<std::string_view, int> left_out;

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
            if (const auto items = lists.find(name); items == lists.end()) {
                append_json(out, column->array.row(row), column->labels);
            } else if (!append_list(out, column->array.row(row), items->second->array)) {
                ++left_out[name];
            }
        }
        out += '}';
    }
    for (const auto& [name, rows] : left_out) {
        log::warning("frame {} of {}: '{}' is null in {} detections, because the frame has room "
                     "for only {} values; give its stage more, as 'max_runs' does for masks",
                     frame.index, frame.source->spec.name, name, rows,
                     lists.at(name)->array.count());
    }
    return order.size();
}

} // namespace kernhost
