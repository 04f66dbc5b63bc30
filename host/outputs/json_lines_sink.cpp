#include "outputs/json_lines_sink.hpp"

#include "core/writing_mark.hpp"
#include "outputs/decoupled_sink.hpp"
#include "outputs/earlier/record_files.hpp"
#include "outputs/earlier/seal.hpp"
#include "results/record_json.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace kernhost {
namespace {

FileDescriptor open_to_append(const fs::path& path, int flags = 0) {
    FileDescriptor file(
        open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | flags, 0666));
    if (file) mark_as_being_written(file);
    return file;
}

bool has_lost_its_reader(const FileDescriptor& file) {
    pollfd state{.fd = file.get()};
    return poll(&state, 1, 0) > 0 && (state.revents & (POLLERR | POLLHUP)) != 0;
}

bool is_resumed_file(const SourceSummary& source) { return source.resumed && !source.live; }

class JsonLinesSink final : public FileSink {
public:
    JsonLinesSink(fs::path target, const Rotation& rotation)
        : target_(std::move(target)), rotation_(rotation), path_(target_) {}

    [[nodiscard]] std::vector<Place>
    places(std::span<const SourceSummary> /*sources*/) const override {
        return {place_of(target_)};
    }

    [[nodiscard]] BySource<EarlierResults>
    earlier_results(std::span<const SourceSummary> sources) const override {
        if (is_stream(target_)) return {};
        const auto kept = earlier_files(find_segments(), sources).kept;
        auto results = KeptRecords(kept, sources).by_source;
        if (may_have_deleted_records(kept)) return results;
        for (auto& [source, each] : results) each.frames_kept = each.frames_kept.value_or(0);
        return results;
    }

    void start(std::span<const SourceSummary> sources) override {
        live_ = Intent::of(sources).live;
        for (const auto& source : sources) {
            first_wanted_[source.id] = is_resumed_file(source) ? source.frames_sent : 0;
        }
        if (is_stream(target_)) {
            open_stream();
            return;
        }
        std::error_code reported_below;
        fs::create_directories(target_.parent_path(), reported_below);
        segments_ = find_segments();
        const auto [kept, replaced] = earlier_files(segments_, sources);
        if (segments_) {
            check_can_create_in(target_.parent_path(), target_);
            segments_->remove(replaced);
        }
        if (std::ranges::any_of(sources, is_resumed_file)) {
            resume(kept, sources);
        } else if (!kept.empty()) {
            mend_last_line(kept.back());
        }
        if (segments_) return;
        file_ = open_to_append(target_, kept.empty() ? O_TRUNC : 0);
        check_is_open<InputError>();
        if (!was_edited_) remove_seal(target_);
    }

    // Unbuffered, so that whoever follows the file sees whole lines, and a kill loses none.
    void write(const FrameResult& result) override {
        if (result.record.index < first_wanted_.at(result.source)) return;
        const auto line = record_json(result.record) + '\n';
        if (segments_ && size_ > 0 && rotation_.is_due(size_ + line.size(), span_at(result))) {
            finish();
        }
        if (!file_) open_next();
        first_times_.try_emplace(result.source, result.record.time);
        try {
            write_all(file_.get(), line, name());
        } catch (const Error& error) {
            if (has_lost_its_reader(file_)) throw ReaderGone("{}", std::string_view(error.what()));
            if (!is_stream(path_)) mend_last_line(path_);
            throw;
        }
        size_ += line.size();
        if (segments_) segments_->note_write();
    }

    void finish() override {
        if (!std::exchange(file_, {})) return;
        size_ = 0;
        first_times_.clear();
        if (!std::exchange(was_edited_, false) && !live_ && !is_stream(path_)) seal(path_);
        if (segments_) segments_->end();
    }

private:
    [[nodiscard]] std::string name() const {
        return path_ == "-" ? "standard output" : path_.string();
    }

    [[nodiscard]] std::optional<Segments> find_segments() const {
        if (!rotation_.is_on()) return std::nullopt;
        return Segments(target_, rotation_.keep);
    }

    [[nodiscard]] Segments::Earlier earlier_files(const std::optional<Segments>& segments,
                                                  std::span<const SourceSummary> sources) const {
        const auto intent = Intent::of(sources);
        if (segments) return segments->earlier(intent, holding_of_records);
        if (!goes_on_from(target_, holding_of_records(target_), intent)) return {};
        return {.kept = {target_}};
    }

    /// If so, a source that has no record left may still be far along.
    [[nodiscard]] bool may_have_deleted_records(std::span<const fs::path> kept) const {
        return rotation_.keep && kept.size() >= *rotation_.keep;
    }

    /// Cuts off what is not kept, and stands where the earlier run stood after its last record.
    void resume(std::span<const fs::path> files, std::span<const SourceSummary> sources) {
        const KeptRecords kept(files, sources);
        for (const auto& source : sources) {
            if (!is_resumed_file(source)) continue;
            first_wanted_[source.id] = kept.by_source.at(source.id).frames_kept.value_or(
                may_have_deleted_records(files) ? source.frames_sent : 0);
        }
        if (segments_) segments_->remove(files.subspan(kept.file_count));
        if (files.empty() || (segments_ && kept.file_count == 0)) return;
        path_ = segments_ ? files[kept.file_count - 1] : target_;
        was_edited_ = has_broken_seal(path_);
        if (!was_edited_) remove_seal(path_);
        fs::resize_file(path_, kept.last_size);
        if (!segments_) return;
        segments_->reopen(path_);
        file_ = open_to_append(path_);
        check_is_open<InputError>();
        size_ = kept.last_size;
        first_times_ = kept.first_times;
    }

    void open_stream() {
        if (target_ == "-") {
            file_ = FileDescriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
        } else {
            // For a live source, waiting for a named pipe's reader is left to the first write.
            file_ = open_to_append(target_, live_ ? O_NONBLOCK : 0);
            std::error_code absent;
            if (!file_ && errno == ENXIO && fs::is_fifo(target_, absent)) return;
            if (file_) fcntl(file_.get(), F_SETFL, O_APPEND);
        }
        check_is_open<InputError>();
    }

    void open_next() {
        if (segments_) path_ = segments_->begin();
        file_ = open_to_append(path_);
        check_is_open<Error>();
    }

    template <class Failure> void check_is_open() const {
        if (file_) return;
        const auto cause = system_message(errno);
        throw Failure("{}: cannot be written: {}", name(), cause);
    }

    /// How far its source has moved on within this file. A source can also start again.
    [[nodiscard]] double span_at(const FrameResult& result) const {
        const auto first = first_times_.find(result.source);
        return first == first_times_.end() ? 0 : std::abs(result.record.time - first->second);
    }

    fs::path target_;
    Rotation rotation_;
    /// The target, or its open segment.
    fs::path path_;
    bool live_ = false;
    /// It keeps its broken seal, so that the edit stays protected.
    bool was_edited_ = false;
    /// The output has the frames before this one.
    BySource<std::int64_t> first_wanted_;
    std::optional<Segments> segments_;
    FileDescriptor file_;
    std::uint64_t size_ = 0;
    BySource<double> first_times_;
};

} // namespace

std::unique_ptr<FileSink> make_json_lines_sink(const fs::path& target, const Rotation& rotation) {
    return std::make_unique<JsonLinesSink>(target, rotation);
}

} // namespace kernhost
