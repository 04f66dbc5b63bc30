#include "pipeline/download_stages.hpp"

#include "core/error.hpp"

namespace kernhost {
namespace {

/// Scripts can reach these names directly, so the record writer's assumptions are checked here.
void check_detections(Batch& batch, std::size_t frame) {
    const auto require = [&](std::string_view column, DType dtype, const Shape& shape) {
        const auto name = formatted("{}{}", array_names::detections, column);
        const auto* found = batch.find(frame, name);
        if (found == nullptr || found->array.dtype != dtype || found->array.shape != shape) {
            throw InputError("the array '{}' must be {} {}; make it with new_detections()", name,
                             dtype.name(), shape_text(shape));
        }
    };
    const auto* scores = batch.find(frame, "detections.scores");
    const auto capacity = scores != nullptr ? scores->array.count() : 0;
    require("count", dtypes::int32, {1});
    require("scores", dtypes::float32, {capacity});
    require("boxes", dtypes::float32, {capacity, 4});
    require("class_ids", dtypes::int32, {capacity});
    for (const auto& name : batch.names(frame)) {
        if (!name.starts_with(array_names::detections) || name == array_names::detection_count) {
            continue;
        }
        const auto& shape = batch.find(frame, name)->array.shape;
        if (shape.empty() || shape.front() != capacity) {
            throw InputError("the column '{}' is {}, but the detections have {} rows", name,
                             shape_text(shape), capacity);
        }
    }
}

class ResultsDownload final : public Stage {
public:
    [[nodiscard]] bool is_static() const override { return true; }

    void run(Batch& batch) override {
        std::vector<Transfer> transfers;
        for (std::size_t frame = 0; frame < batch.size(); ++frame) {
            const auto* count = batch.find(frame, array_names::detection_count);
            if (count != nullptr) check_detections(batch, frame);
            for (const auto& name : batch.names(frame)) {
                const bool is_column =
                    count != nullptr && name.starts_with(array_names::detections);
                if (!is_column && !name.starts_with(array_names::report)) continue;
                const auto& [array, labels] = *batch.find(frame, name);
                auto& transfer = transfers.emplace_back(
                    batch.array_for(frame, formatted("{}{}", array_names::on_host, name),
                                    array.shape, array.dtype, labels, MemoryKind::pinned),
                    array);
                if (is_column && name != array_names::detection_count) {
                    transfer.row_count = count->array;
                }
            }
        }
        batch.context().copies.gather(batch.queue(), transfers);
    }
};

class PictureDownload final : public Stage {
public:
    [[nodiscard]] bool is_static() const override { return false; }

    void run(Batch& batch) override {
        for (auto& frame : batch.frames()) {
            const auto& [layout, source] = frame.image;
            const auto& copy =
                frame.download.emplace(allocate_image(*batch.context().resources.pinned, layout));
            batch.queue().submit({Copy{copy.buffer->address(), source->address(), layout.bytes()},
                                  {{copy.buffer, Access::write}, {source, Access::read}}});
        }
    }
};

} // namespace

std::unique_ptr<Stage> make_results_download() { return std::make_unique<ResultsDownload>(); }

std::unique_ptr<Stage> make_picture_download() { return std::make_unique<PictureDownload>(); }

} // namespace kernhost
