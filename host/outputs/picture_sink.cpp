#include "outputs/picture_sink.hpp"

#include "core/text.hpp"
#include "media/encode/picture_encoder.hpp"
#include "outputs/earlier/picture_marks.hpp"
#include "outputs/frame_folder.hpp"
#include "outputs/picture_series.hpp"

#include <atomic>

namespace kernhost {
namespace {

std::string extension_of(const fs::path& file) { return lower_case(file.extension().string()); }

bool names_one_picture(const fs::path& target) {
    const auto extension = extension_of(target);
    std::error_code ignored;
    return (extension == ".jpg" || extension == ".jpeg" || extension == ".png") &&
           !fs::is_directory(target, ignored);
}

std::string ending_for(const fs::path& picture) {
    const auto extension = extension_of(picture);
    return extension == ".png" || extension == ".bmp" ? ".png" : ".jpg";
}

class PictureFolderSink final : public FileSink {
public:
    explicit PictureFolderSink(fs::path target) : target_(std::move(target)) {}

    [[nodiscard]] bool wants_pictures() const override { return true; }

    [[nodiscard]] std::vector<Place> places(std::span<const SourceSummary> sources) const override {
        return {folder_for(sources).place()};
    }

    [[nodiscard]] BySource<EarlierResults>
    earlier_results(std::span<const SourceSummary> sources) const override {
        return folder_for(sources).earlier_results(marks_);
    }

    void start(std::span<const SourceSummary> sources) override {
        const auto next_frames = folder_.emplace(folder_for(sources)).next_frames();
        for (const auto& source : sources) {
            lost_ += frames_lost_with_worker(source, next_frames.at(source.id));
        }
        folder_->start(marks_);
    }

    void write(const FrameResult& result) override {
        const auto file = result.picture ? folder_->file_for(result, marks_) : std::nullopt;
        if (!file) return;
        const auto kind = file->path.extension() == ".png" ? PictureKind::png : PictureKind::jpeg;
        marks_.write(file->path, encoder_.encode(*result.picture, kind), file->mark);
    }

    void finish() override {}

    [[nodiscard]] std::map<std::string, std::uint64_t> losses() const override {
        return losses_of(target_, lost_);
    }

private:
    [[nodiscard]] FrameFolder folder_for(std::span<const SourceSummary> sources) const {
        return {target_, sources, {.ending = ending_for}};
    }

    fs::path target_;
    std::optional<FrameFolder> folder_;
    std::atomic<std::uint64_t> lost_ = 0;
    PictureMarks marks_;
    PictureEncoder encoder_;
};

} // namespace

std::unique_ptr<FileSink> make_picture_sink(const fs::path& target) {
    if (names_one_picture(target)) return make_picture_series_sink(target);
    return std::make_unique<PictureFolderSink>(target);
}

} // namespace kernhost
