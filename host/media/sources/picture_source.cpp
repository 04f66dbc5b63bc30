#include "media/sources/picture_source.hpp"

#include "core/log.hpp"
#include "media/decode/picture_decoder.hpp"

#include <cmath>

namespace kernhost {
namespace {

class PictureSource final : public Source {
public:
    PictureSource(const std::string& uri, std::vector<fs::path> files,
                  std::vector<fs::path> left_out, const DeviceResources& resources)
        : uri_(uri), files_(std::move(files)), left_out_(std::move(left_out)), importer_(resources),
          first_(decode_next()) {
        if (!first_) {
            throw InputError("{}: none of its {} pictures can be read", uri, files_.size());
        }
        if (!left_out_.empty()) log::warning("{}", left_out_text());
        info_.frame_count = std::ssize(files_);
        info_.description = counted(files_.size(), "picture");
    }

    [[nodiscard]] const SourceInfo& info() const override { return info_; }

    std::optional<SourceFrame> read() override {
        if (first_) return std::exchange(first_, std::nullopt);
        if (auto frame = decode_next()) return frame;
        std::vector<std::string> faults;
        if (unread_ > 0) faults.push_back(formatted("{} could not be read", unread_));
        if (damaged_ > 0) faults.push_back(formatted("{} had damage", damaged_));
        if (!left_out_.empty()) faults.push_back(left_out_text());
        if (faults.empty()) return std::nullopt;
        const auto all = files_.size() + left_out_.size();
        throw IncompleteSource("{}: {} of {} could be read whole: {}", uri_,
                               files_.size() - unread_ - damaged_, counted(all, "picture"),
                               joined(faults, "; "));
    }

    /// Only `time` tells how many unreadable files lay among the frames.
    void skip(std::int64_t count, double time) override {
        if (count <= 0) return;
        first_.reset();
        const auto passed =
            std::max<std::int64_t>(count, std::llround(time * info_.frame_rate) + 1);
        next_file_ = first_file_.value_or(0) + static_cast<std::size_t>(passed);
        unread_ += static_cast<std::size_t>(passed - count);
    }

private:
    [[nodiscard]] std::string left_out_text() const {
        return formatted("pictures of other kinds are left out ({}, such as {}); convert them to "
                         "JPEG or PNG, or choose the rest with a glob",
                         left_out_.size(), left_out_.front().string());
    }

    std::optional<SourceFrame> decode_next() {
        while (next_file_ < files_.size()) {
            const auto place = next_file_++;
            const auto& file = files_[place];
            try {
                auto [image, damage] = decode_picture(file, importer_);
                if (!damage.empty()) {
                    log::warning("{}: the picture is damaged ({})", file.string(), damage);
                    ++damaged_;
                }
                if (!first_file_) first_file_ = place;
                const auto time = static_cast<double>(place - *first_file_) / info_.frame_rate;
                return SourceFrame{.image = std::move(image),
                                   .time = time,
                                   .picture = file,
                                   .met_damage = unread_ + damaged_ > 0};
            } catch (const InputError& error) {
                if (files_.size() == 1) throw;
                log::warning("{}; skipped", std::string_view(error.what()));
                ++unread_;
            }
        }
        return std::nullopt;
    }

    std::string uri_;
    std::vector<fs::path> files_;
    std::vector<fs::path> left_out_;
    FrameImporter importer_;
    SourceInfo info_;
    std::size_t next_file_ = 0;
    std::size_t unread_ = 0;
    std::size_t damaged_ = 0;
    /// The first that could be read.
    std::optional<std::size_t> first_file_;
    std::optional<SourceFrame> first_;
};

} // namespace

std::unique_ptr<Source> open_pictures(const std::string& uri, std::vector<fs::path> files,
                                      std::vector<fs::path> left_out,
                                      const DeviceResources& resources) {
    return std::make_unique<PictureSource>(uri, std::move(files), std::move(left_out), resources);
}

} // namespace kernhost
