#include "outputs/json_lines_sink.hpp"

#include "outputs/decoupled_sink.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace kernhost {
namespace {

FileDescriptor open_emptied(const fs::path& path, int flags = 0) {
    return FileDescriptor(
        open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC | flags, 0666));
}

bool has_lost_its_reader(const FileDescriptor& file) {
    pollfd state{.fd = file.get()};
    return poll(&state, 1, 0) > 0 && (state.revents & (POLLERR | POLLHUP)) != 0;
}

class JsonLinesSink final : public Sink {
public:
    JsonLinesSink(fs::path target, const Rotation& rotation)
        : target_(std::move(target)), rotation_(rotation),
          name_(is_stdout() ? "standard output" : target_.string()) {}

    void start(std::span<const SourceSummary> sources) override {
        std::error_code reported_below;
        fs::create_directories(target_.parent_path(), reported_below);
        if (rotation_.is_on()) {
            segments_.emplace(target_, rotation_.keep);
            return;
        }
        if (is_stdout()) {
            file_ = FileDescriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
        } else if (std::ranges::any_of(sources, &SourceSummary::live)) {
            // Opening a named pipe waits for its reader, which is left to the first write.
            file_ = open_emptied(target_, O_NONBLOCK);
            if (!file_ && errno == ENXIO && fs::is_fifo(target_, reported_below)) return;
            if (file_) fcntl(file_.get(), F_SETFL, O_APPEND);
        } else {
            file_ = open_emptied(target_);
        }
        if (!file_) throw InputError("{}: cannot be written: {}", name_, system_message(errno));
    }

    // Unbuffered, so that whoever follows the file sees whole lines, and a kill loses none.
    void write(const FrameResult& result) override {
        const auto line = result.record + '\n';
        if (segments_ && size_ > 0 && rotation_.is_due(size_ + line.size(), span_at(result))) {
            finish();
        }
        if (!file_) open_next();
        first_times_.try_emplace(result.source, result.time);
        try {
            write_all(file_.get(), line, name_);
        } catch (const Error& error) {
            if (has_lost_its_reader(file_)) throw ReaderGone("{}", std::string_view(error.what()));
            if (!is_stdout()) std::ignore = ftruncate(file_.get(), static_cast<off_t>(size_));
            throw;
        }
        size_ += line.size();
        if (segments_) segments_->note_write();
    }

    void finish() override {
        const bool was_open = static_cast<bool>(std::exchange(file_, {}));
        size_ = 0;
        first_times_.clear();
        if (segments_ && was_open) segments_->end();
    }

private:
    [[nodiscard]] bool is_stdout() const { return target_ == "-"; }

    /// How far its source has moved on within this file. A source can also start again.
    [[nodiscard]] double span_at(const FrameResult& result) const {
        const auto first = first_times_.find(result.source);
        return first == first_times_.end() ? 0 : std::abs(result.time - first->second);
    }

    void open_next() {
        name_ = segments_ ? segments_->begin() : target_;
        file_ = open_emptied(name_);
        if (!file_) throw Error("{}: cannot be written: {}", name_, system_message(errno));
    }

    fs::path target_;
    Rotation rotation_;
    std::string name_;
    std::optional<Segments> segments_;
    FileDescriptor file_;
    std::uint64_t size_ = 0;
    std::map<std::size_t, double> first_times_;
};

} // namespace

std::unique_ptr<Sink> make_json_lines_sink(const fs::path& target, const Rotation& rotation) {
    return std::make_unique<JsonLinesSink>(target, rotation);
}

} // namespace kernhost
