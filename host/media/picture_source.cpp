#include "media/picture_source.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "media/picture_decoder.hpp"

#include <cmath>

namespace kernhost {
namespace {

class PictureSource final : public Source {
public:
    PictureSource(const std::string& uri, std::vector<fs::path> files,
                  const DeviceResources& resources)
        : files_(std::move(files)), importer_(resources), first_(decode_next()) {
        if (!first_) {
            throw InputError("{}: none of its {} pictures can be read", uri, files_.size());
        }
        info_.frame_count = std::ssize(files_);
        info_.description = counted(files_.size(), "picture");
    }

    [[nodiscard]] const SourceInfo& info() const override { return info_; }

    std::optional<SourceFrame> read() override {
        return first_ ? std::exchange(first_, std::nullopt) : decode_next();
    }

    /// Only `time` tells how many unreadable files lay among the frames.
    void skip(std::int64_t count, double time) override {
        if (count <= 0) return;
        first_.reset();
        const auto passed =
            std::max<std::int64_t>(count, std::llround(time * info_.frame_rate) + 1);
        next_file_ = first_file_.value_or(0) + static_cast<std::size_t>(passed);
    }

private:
    std::optional<SourceFrame> decode_next() {
        while (next_file_ < files_.size()) {
            const auto place = next_file_++;
            const auto& file = files_[place];
            try {
                auto image = decode_picture(file, importer_);
                if (!first_file_) first_file_ = place;
                const auto time = static_cast<double>(place - *first_file_) / info_.frame_rate;
                return SourceFrame{.image = std::move(image), .time = time, .picture = file};
            } catch (const InputError& error) {
                if (files_.size() == 1) throw;
                log::warning("{}; skipped", std::string_view(error.what()));
            }
        }
        return std::nullopt;
    }

    std::vector<fs::path> files_;
    FrameImporter importer_;
    SourceInfo info_;
    std::size_t next_file_ = 0;
    /// The first that could be read.
    std::optional<std::size_t> first_file_;
    std::optional<SourceFrame> first_;
};

} // namespace

std::unique_ptr<Source> open_pictures(const std::string& uri, std::vector<fs::path> files,
                                      const DeviceResources& resources) {
    return std::make_unique<PictureSource>(uri, std::move(files), resources);
}

} // namespace kernhost
