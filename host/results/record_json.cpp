#include "results/record_json.hpp"

#include "core/json_text.hpp"
#include "core/text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ctime>

namespace kernhost {
namespace {

/// Writes the shortest text that reads back as `value`.
template <class Number> void append_number(std::string& out, Number value) {
    if (!std::isfinite(value)) {
        out += "null";
        return;
    }
    std::array<char, 32> digits{};
    const std::string_view text(digits.data(),
                                std::to_chars(digits.begin(), digits.end(), value).ptr);
    out += text;
    // Readers in typed languages expect a float to look like one.
    if (std::is_floating_point_v<Number> && text.find_first_of(".e") == std::string_view::npos) {
        out += ".0";
    }
}

void append_list(std::string& out, std::int64_t length, const auto& append_item) {
    out += '[';
    for (std::int64_t index = 0; index < length; ++index) {
        if (index > 0) out += ',';
        append_item(index);
    }
    out += ']';
}

/// Writes values one after another, as nested lists of whatever shape is asked for.
class ValueWriter {
public:
    explicit ValueWriter(const Values& values, const NamesOfValues* names = nullptr)
        : values_(&values), names_(names) {}

    void append(std::string& out, std::span<const std::int64_t> shape) {
        if (shape.empty()) {
            values_->visit(next_++, [&](auto value) { append_element(out, value); });
        } else {
            append_list(out, shape.front(), [&](auto /*index*/) { append(out, shape.subspan(1)); });
        }
    }

private:
    void append_element(std::string& out, std::floating_point auto value) const {
        append_number(out, value);
    }

    void append_element(std::string& out, std::integral auto value) const {
        if (values_->dtype == dtypes::boolean) {
            out += value != 0 ? "true" : "false";
        } else if (names_ == nullptr) {
            append_number(out, value);
        } else {
            const auto name = names_->find(static_cast<std::int64_t>(value));
            out += name != names_->end() ? json_string(name->second) : "null";
        }
    }

    const Values* values_;
    const NamesOfValues* names_;
    std::size_t next_ = 0;
};

void append_field(std::string& out, const Column& column, std::size_t row, ValueWriter& writer) {
    out += "," + json_string(column.name) + ":";
    if (!column.lengths) {
        writer.append(out, column.shape);
    } else if (const auto length = (*column.lengths)[row]; length < 0) {
        out += "null";
    } else {
        append_list(out, length, [&](auto /*item*/) { writer.append(out, column.shape); });
    }
}

void append_detections(std::string& out, const Detections& found) {
    std::vector<ValueWriter> writers;
    writers.reserve(found.columns.size());
    for (const auto& column : found.columns) {
        writers.emplace_back(column.values, column.names ? &*column.names : nullptr);
    }
    // Quoting is slow, so what a class's detections begin with is written once.
    std::map<std::int32_t, std::string> beginnings;
    append_list(out, std::ssize(found), [&](std::size_t row) {
        auto& beginning = beginnings[found.class_ids[row]];
        if (beginning.empty()) {
            beginning = formatted(R"({{"class_id":{},"label":{},"score":)", found.class_ids[row],
                                  json_string(found.label_of(row)));
        }
        out += beginning;
        append_number(out, found.scores[row]);
        out += R"(,"box":)";
        append_list(out, 4, [&](auto corner) { append_number(out, found.boxes[row].at(corner)); });
        for (std::size_t column = 0; column < writers.size(); ++column) {
            append_field(out, found.columns[column], row, writers[column]);
        }
        out += '}';
    });
}

std::string meta_of(const Record& record) {
    if (record.reports.empty()) return record.meta_json;
    std::string reports;
    for (const auto& [name, shape, values] : record.reports) {
        reports += (reports.empty() ? "{" : ",") + json_string(name) + ":";
        ValueWriter(values).append(reports, shape);
    }
    reports += '}';
    return record.meta_json == "{}" ? reports : merged_json_objects(record.meta_json, reports);
}

std::string error_json(const FrameError& error) {
    const auto first_line = std::string_view(error.message).substr(0, error.message.find('\n'));
    return formatted(R"({{"stage":{},"action":"{}","message":{}}})", json_string(error.stage),
                     on_error_names.at(static_cast<std::size_t>(error.action)),
                     json_string(first_line));
}

} // namespace

std::string timestamp_json(double seconds_since_1970) {
    const auto milliseconds = std::llround(seconds_since_1970 * 1000);
    const std::time_t whole = milliseconds / 1000;
    std::tm parts{};
    gmtime_r(&whole, &parts);
    return formatted(R"("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z")", parts.tm_year + 1900,
                     parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec,
                     milliseconds % 1000);
}

std::string record_json(const Record& record) {
    auto out = formatted(R"({{"version":1,"source":{},"frame":{},"time":)",
                         json_string(record.source), record.index);
    append_number(out, record.time);
    if (record.timestamp) out += R"(,"timestamp":)" + timestamp_json(*record.timestamp);
    if (record.dropped_before > 0) out += formatted(R"(,"dropped":{})", record.dropped_before);
    if (record.follows_restart) out += R"(,"restart":true)";
    if (!record.file.empty()) out += R"(,"file":)" + json_string(record.file);
    out += formatted(R"(,"width":{},"height":{},"detections":)", record.width, record.height);
    append_detections(out, record.detections);
    out += R"(,"meta":)" + meta_of(record);
    if (const auto& skipped = record.skipped; !skipped.empty()) {
        out += R"(,"skipped":)";
        append_list(out, std::ssize(skipped), [&](auto at) { out += json_string(skipped[at]); });
    }
    if (record.fell_back) out += R"(,"fallback":true)";
    if (record.error) out += R"(,"error":)" + error_json(*record.error);
    return out += '}';
}

} // namespace kernhost
