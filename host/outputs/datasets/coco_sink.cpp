#include "outputs/datasets/coco_sink.hpp"

#include "core/error.hpp"
#include "core/json_text.hpp"
#include "core/log.hpp"
#include "core/whole_number.hpp"
#include "outputs/datasets/coco_categories.hpp"
#include "outputs/datasets/frame_names.hpp"
#include "outputs/datasets/mask.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace kernhost {
namespace {

constexpr std::string_view ending = "\n]\n";

/// A number for "000000000139" and "COCO_val2014_000000000139", else the name as a string.
std::string image_id(std::string_view name) {
    const auto digits = name.starts_with("COCO_") ? name.substr(name.rfind('_') + 1) : name;
    const auto number = parse_whole_number(digits);
    return number ? std::to_string(*number) : json_string(name);
}

/// Records hold single precision; more digits would show only the noise of subtraction.
std::string list_of(const std::vector<double>& values) {
    std::vector<std::string> numbers;
    numbers.reserve(values.size());
    for (const auto value : values) numbers.push_back(formatted("{:.7g}", value));
    return '[' + joined(numbers, ",") + ']';
}

std::string task_fields(const ParsedDetection& detection, const ParsedRecord& record) {
    std::string fields;
    if (!detection.keypoints.empty()) {
        std::vector<double> values;
        for (const auto& [place, visibility] : detection.keypoints) {
            values.insert(values.end(), {place.x, place.y, visibility.value_or(1)});
        }
        fields += R"(,"keypoints":)" + list_of(values);
    }
    if (!detection.mask_runs.empty()) {
        const Mask mask(detection.mask_runs, record.width, record.height);
        fields += formatted(R"(,"segmentation":{{"size":[{},{}],"counts":{}}})", record.height,
                            record.width, json_string(mask.coco_counts()));
    }
    if (const auto& obb = detection.obb) {
        std::vector<double> corners;
        for (const auto [x, y] : obb->corners()) corners.insert(corners.end(), {x, y});
        fields += formatted(
            R"(,"rbox":{},"poly":{})",
            list_of({obb->centre.x, obb->centre.y, obb->width, obb->height, obb->radians}),
            list_of(corners));
    }
    if (detection.track_id) fields += formatted(R"(,"track_id":{})", *detection.track_id);
    return fields;
}

class CocoSink final : public Sink {
public:
    explicit CocoSink(const Target& target)
        : path_(target.location()),
          categories_(
              target.choice("categories", {"auto", "coco", "from0", "from1"}).value_or("auto")) {}

    void start(std::span<const SourceSummary> sources) override {
        names_.start(sources);
        std::error_code reported_below;
        fs::create_directories(path_.parent_path(), reported_below);
        file_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
        if (!file_) {
            throw InputError("{}: cannot be written: {}", path_.string(), system_message(errno));
        }
        append("[");
    }

    void write(const FrameResult& result) override {
        const ParsedRecord record(result.record);
        const auto id = image_id(names_.next(result, record));
        std::string text;
        for (const auto& detection : record.detections) {
            const auto [left, top, right, bottom] = detection.box;
            text += has_results_ || !text.empty() ? ",\n" : "\n";
            text +=
                formatted(R"({{"image_id":{},"category_id":{},"bbox":{},"score":{}{}}})", id,
                          category_of(detection), list_of({left, top, right - left, bottom - top}),
                          detection.score, task_fields(detection, record));
        }
        if (text.empty()) return;
        append(text);
        has_results_ = true;
    }

    void finish() override { file_ = {}; }

private:
    /// One write replaces the list's end with the text and a new end.
    void append(const std::string& text) {
        const auto put = [&](std::string_view bytes) {
            lseek(file_.get(), end_, SEEK_SET);
            write_all(file_.get(), bytes, path_.string());
        };
        try {
            put(text + std::string(ending));
        } catch (const Error&) {
            std::ignore = ftruncate(file_.get(), end_ + std::ssize(ending));
            put(ending);
            throw;
        }
        end_ += std::ssize(text);
    }

    std::int64_t category_of(const ParsedDetection& detection) {
        if (categories_ == "from0") return detection.class_id;
        const auto plain = detection.class_id + 1;
        const auto coco = coco_category(detection.class_id);
        if (categories_ == "coco" && !coco) {
            throw Error("{}: class {} is not one of COCO's 80; use ?categories=from1",
                        path_.string(), detection.class_id);
        }
        if (categories_ != "auto") return categories_ == "coco" ? coco->id : plain;
        // The first classes have the same ids either way.
        if (coco && coco->id == plain) return plain;
        const bool is_coco = coco && coco->name == detection.label;
        if (is_coco != first_was_coco_.value_or(is_coco) && !std::exchange(warned_, true)) {
            log::warning("{}: only some labels are COCO's, so category ids may clash; choose "
                         "?categories=coco or ?categories=from1",
                         path_.string());
        }
        if (!first_was_coco_) first_was_coco_ = is_coco;
        return is_coco ? coco->id : plain;
    }

    fs::path path_;
    std::string categories_;
    FrameNames names_;
    FileDescriptor file_;
    off_t end_ = 0;
    bool has_results_ = false;
    std::optional<bool> first_was_coco_;
    bool warned_ = false;
};

} // namespace

std::unique_ptr<Sink> make_coco_sink(const Target& target) {
    return std::make_unique<CocoSink>(target);
}

} // namespace kernhost
