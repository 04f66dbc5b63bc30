#include "outputs/picture_sink.hpp"

#include "core/error.hpp"
#include "media/output_files.hpp"
#include "media/picture_encoder.hpp"

#include <algorithm>
#include <charconv>

namespace kernhost {
namespace {

std::string extension_of(const fs::path& file) { return lower_case(file.extension().string()); }

bool names_one_picture(const fs::path& target) {
    const auto extension = extension_of(target);
    std::error_code ignored;
    return (extension == ".jpg" || extension == ".jpeg" || extension == ".png") &&
           !fs::is_directory(target, ignored);
}

/// Files named PREFIX-000123.EXTENSION. Those written are remembered by their highest number
/// alone, so that a long video takes no memory.
struct Series {
    std::string prefix;
    std::string extension = ".jpg";
    std::int64_t highest = -1;

    [[nodiscard]] std::string name(std::int64_t number) const {
        return formatted("{}-{:06}{}", prefix, number, extension);
    }

    [[nodiscard]] bool covers(const std::string& file_name) const {
        if (!file_name.starts_with(prefix + '-')) return false;
        std::int64_t number = 0;
        std::from_chars(&file_name[prefix.size() + 1], file_name.data() + file_name.size(), number);
        return number <= highest && file_name == name(number);
    }
};

class PictureSink final : public Sink {
public:
    explicit PictureSink(fs::path target) : target_(std::move(target)) {}

    [[nodiscard]] bool wants_pictures() const override { return true; }

    void start(std::span<const SourceSummary> sources) override {
        std::vector<std::string> names;
        for (const auto& source : sources) {
            inputs_.add_source(source.uri.empty() ? source.name : source.uri);
            names.push_back(source.name);
        }
        one_name_ = names_one_picture(target_);
        if (one_name_) {
            inputs_.check_replaceable(target_);
            folder_ = target_.parent_path();
            series_.push_back({.prefix = target_.stem(), .extension = target_.extension()});
        } else {
            folder_ = target_;
            std::error_code error;
            fs::create_directories(folder_, error);
            if (error) {
                throw InputError("{}: cannot be made a folder for pictures: {}", target_.string(),
                                 error.message());
            }
            for (auto& part : file_name_parts(names))
                series_.push_back({.prefix = std::move(part)});
        }
        check_can_create_in(folder_, target_);
    }

    void write(const FrameResult& result) override {
        if (!result.picture) return;
        inputs_.add(result.picture_file);
        const auto file = folder_ / next_name(result);
        const auto kind = extension_of(file) == ".png" ? PictureKind::png : PictureKind::jpeg;
        write_file_atomically(file, encoder_.encode(*result.picture, kind));
        ++written_;
    }

    void finish() override {}

private:
    fs::path next_name(const FrameResult& result) {
        if (one_name_) return written_ == 0 ? target_.filename() : claim(series_.front(), written_);
        if (result.picture_file.empty()) return claim(series_.at(result.source), result.index);
        const auto extension = extension_of(result.picture_file);
        const bool lossless = extension == ".png" || extension == ".bmp";
        return claim(result.picture_file.filename().replace_extension(lossless ? ".png" : ".jpg"));
    }

    fs::path claim(Series& series, std::int64_t number) {
        fs::path name = series.name(number);
        if (!is_free(name)) return claim(name);
        series.highest = number;
        return name;
    }

    fs::path claim(const fs::path& wanted) {
        auto name = wanted;
        for (int copy = 2; !is_free(name); ++copy) {
            name = formatted("{}-{}{}", wanted.stem().string(), copy, wanted.extension().string());
        }
        claimed_.insert(name);
        return name;
    }

    [[nodiscard]] bool is_free(const std::string& name) const {
        return !claimed_.contains(name) && !inputs_.contains(folder_ / name) &&
               std::ranges::none_of(series_,
                                    [&](const Series& series) { return series.covers(name); });
    }

    fs::path target_;
    fs::path folder_;
    bool one_name_ = false;
    InputFiles inputs_;
    /// One for each source, or the target's alone.
    std::vector<Series> series_;
    std::set<std::string> claimed_;
    std::int64_t written_ = 0;
    PictureEncoder encoder_;
};

} // namespace

std::unique_ptr<Sink> make_picture_sink(const fs::path& target) {
    return std::make_unique<PictureSink>(target);
}

} // namespace kernhost
