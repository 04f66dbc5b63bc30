#include "outputs/picture_sink.hpp"

#include "core/text.hpp"
#include "media/picture_encoder.hpp"
#include "media/source_files.hpp"
#include "outputs/source_names.hpp"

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

fs::path name_for(const fs::path& picture) {
    const auto extension = extension_of(picture);
    const bool lossless = extension == ".png" || extension == ".bmp";
    return picture.filename().replace_extension(lossless ? ".png" : ".jpg");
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
        sources_.assign(sources.begin(), sources.end());
        inputs_ = input_files(sources);
        one_name_ = names_one_picture(target_);
        if (one_name_) {
            inputs_.check_replaceable(target_);
            folder_ = target_.parent_path();
            check_can_create_in(folder_, target_);
            series_.push_back({.prefix = target_.stem(), .extension = target_.extension()});
            return;
        }
        folder_ = target_;
        make_output_folder(folder_);
        for (auto& name : short_names(sources)) series_.push_back({.prefix = std::move(name)});
        // Settled before the first frame, so that a worker that resumes arrives at the same names.
        for (const auto& source : sources) {
            auto& names = planned_.emplace_back();
            for (const auto& file : source_files(source.uri)) {
                if (has_picture_extension(file)) names[file] = claim(name_for(file), Old::replace);
            }
        }
    }

    void write(const FrameResult& result) override {
        if (!result.picture) return;
        inputs_.add(result.picture_file);
        const auto file = folder_ / (one_name_ ? next_of_one_name(result) : next_name(result));
        const auto kind = extension_of(file) == ".png" ? PictureKind::png : PictureKind::jpeg;
        write_file_atomically(file, encoder_.encode(*result.picture, kind));
        ++written_;
    }

    void finish() override {}

private:
    /// What becomes of a file that was there before this worker.
    enum class Old : std::uint8_t { replace, keep };

    fs::path next_name(const FrameResult& result) {
        const auto& source = sources_.at(result.source);
        const auto old = source.resumed ? Old::keep : Old::replace;
        if (result.picture_file.empty()) {
            // A file's frame numbers are its own, but a live source's may come round again.
            return claim(series_.at(result.source), result.index, source.live ? old : Old::replace);
        }
        auto& planned = planned_.at(result.source);
        const auto found = planned.find(result.picture_file);
        const bool has_looped = std::cmp_greater_equal(result.index, planned.size());
        if (found == planned.end() || found->second.empty() || has_looped) {
            return claim(name_for(result.picture_file), old);
        }
        return std::exchange(found->second, {});
    }

    fs::path next_of_one_name(const FrameResult& result) {
        auto& series = series_.front();
        const auto name = [&] {
            return written_ == 0 ? target_.filename() : fs::path(series.name(written_));
        };
        if (const auto& source = sources_.at(result.source); source.resumed) {
            if (sources_.size() == 1 && !source.live) {
                written_ = result.index;
            } else {
                while (exists(name())) ++written_;
            }
        }
        return written_ == 0 ? name() : claim(series, written_, Old::replace);
    }

    fs::path claim(Series& series, std::int64_t number, Old old) {
        fs::path name = series.name(number);
        if (!is_free(name, old)) return claim(name, old);
        series.highest = number;
        return name;
    }

    fs::path claim(const fs::path& wanted, Old old) {
        auto name = wanted;
        for (int copy = 2; !is_free(name, old); ++copy) {
            name = formatted("{}-{}{}", wanted.stem().string(), copy, wanted.extension().string());
        }
        claimed_.insert(name);
        return name;
    }

    [[nodiscard]] bool exists(const fs::path& name) const {
        std::error_code absent;
        return fs::exists(folder_ / name, absent);
    }

    [[nodiscard]] bool is_free(const std::string& name, Old old) const {
        if (old == Old::keep && exists(name)) return false;
        return !claimed_.contains(name) && !inputs_.contains(folder_ / name) &&
               std::ranges::none_of(series_,
                                    [&](const Series& series) { return series.covers(name); });
    }

    fs::path target_;
    fs::path folder_;
    bool one_name_ = false;
    std::vector<SourceSummary> sources_;
    InputFiles inputs_;
    /// For each source, its pictures' names; one that has been used is emptied.
    std::vector<std::map<fs::path, fs::path>> planned_;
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
