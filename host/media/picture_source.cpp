#include "media/picture_source.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "media/picture_decoder.hpp"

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
        info_.description =
            files_.size() == 1 ? "1 picture" : formatted("{} pictures", files_.size());
    }

    [[nodiscard]] const SourceInfo& info() const override { return info_; }

    std::optional<SourceFrame> read() override {
        return first_ ? std::exchange(first_, std::nullopt) : decode_next();
    }

private:
    std::optional<SourceFrame> decode_next() {
        while (next_file_ < files_.size()) {
            const auto& file = files_[next_file_++];
            try {
                auto image = decode_picture(file, importer_);
                const auto time = static_cast<double>(delivered_++) / info_.frame_rate;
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
    std::int64_t delivered_ = 0;
    std::optional<SourceFrame> first_;
};

} // namespace

std::unique_ptr<Source> open_pictures(const std::string& uri, std::vector<fs::path> files,
                                      const DeviceResources& resources) {
    return std::make_unique<PictureSource>(uri, std::move(files), resources);
}

} // namespace kernhost
