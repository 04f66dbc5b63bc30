#include "pipeline/detections_json.hpp"

#include "core/json_text.hpp"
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

} // namespace kernhost
