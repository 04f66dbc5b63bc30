#include "outputs/datasets/yolo_sink.hpp"

#include "core/text.hpp"
#include "media/output_files.hpp"
#include "outputs/datasets/frame_names.hpp"
#include "outputs/datasets/mask.hpp"

namespace kernhost {
namespace {

/// The numbers after the class, with places as fractions of the picture.
std::string shape_of(const ParsedDetection& detection, const ParsedRecord& record) {
    std::string text;
    const auto add = [&](const Point& point) {
        text += formatted(" {:.6f} {:.6f}", point.x / record.width, point.y / record.height);
    };
    const auto [left, top, right, bottom] = detection.box;
    if (detection.obb) {
        for (const auto& corner : detection.obb->corners()) add(corner);
    } else if (detection.has_mask) {
        auto polygon = Mask(detection.mask_runs, record.width, record.height).outline();
        // Readers take a file to hold polygons alone, so a missing mask becomes its box's.
        if (polygon.empty()) polygon = {{left, top}, {right, top}, {right, bottom}, {left, bottom}};
        for (const auto& corner : polygon) add(corner);
    } else {
        add({.x = (left + right) / 2, .y = (top + bottom) / 2});
        add({.x = right - left, .y = bottom - top});
        for (const auto& [place, visibility] : detection.keypoints) {
            add(place);
            if (visibility) text += formatted(" {:.6f}", *visibility);
        }
    }
    return text;
}

class YoloSink final : public Sink {
public:
    YoloSink(fs::path folder, bool with_scores)
        : folder_(std::move(folder)), with_scores_(with_scores) {}

    void start(std::span<const SourceSummary> sources) override {
        names_.start(sources);
        make_output_folder(folder_);
    }

    void write(const FrameResult& result) override {
        const ParsedRecord record(result.record);
        const auto file = folder_ / (names_.next(result, record) + ".txt");
        // An empty file would say that the frame was looked at, and holds nothing.
        if (record.detections.empty() && record.has_skipped_stages) return;
        std::string text;
        for (const auto& detection : record.detections) {
            text += std::to_string(detection.class_id) + shape_of(detection, record);
            text += with_scores_ ? formatted(" {:.6f}\n", detection.score) : "\n";
        }
        write_file_atomically(file, text);
    }

    void finish() override {}

private:
    fs::path folder_;
    bool with_scores_;
    FrameNames names_;
};

} // namespace

std::unique_ptr<Sink> make_yolo_sink(const fs::path& folder, bool with_scores) {
    return std::make_unique<YoloSink>(folder, with_scores);
}

} // namespace kernhost
