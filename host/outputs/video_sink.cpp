#include "outputs/video_sink.hpp"

#include "core/error.hpp"
#include "media/h264_encoder.hpp"
#include "media/video_writer.hpp"
#include "outputs/retry_schedule.hpp"
#include "outputs/source_names.hpp"

#include <unistd.h>

#include <cerrno>

namespace kernhost {
namespace {

void check_writable(const fs::path& file, const InputFiles& inputs) {
    inputs.check_replaceable(file);
    if (access(file.c_str(), W_OK) == 0) return;
    if (errno != ENOENT) {
        throw InputError("{}: cannot be written: {}", file.string(), system_message(errno));
    }
    check_can_create_in(file.parent_path(), file);
}

/// One source's video.
class Video {
public:
    Video(fs::path file, const Rotation& rotation, const SourceSummary& source,
          const InputFiles& inputs)
        : file_(std::move(file)), rotation_(rotation), frame_rate_(source.frame_rate) {
        if (rotation.is_on() || source.resumed) {
            segments_.emplace(file_, rotation.keep, rotation.keep ? inputs : InputFiles());
        } else {
            check_writable(file_, inputs);
        }
    }

    void write(const Image& picture, double time) {
        if (!retry_.is_due()) throw Error("{}", failure_);
        try {
            if (writer_ && rotation_.is_due(writer_->bytes(), time - first_time_)) finish();
            if (!writer_) begin(time);
            writer_->write(picture, time);
            if (segments_) segments_->note_write();
        } catch (const Error& error) {
            // A muxer cannot go on after a failure, but what it has written plays.
            failure_ = error.what();
            retry_.failed();
            if (std::exchange(writer_, nullptr) && segments_) segments_->end();
            throw;
        }
        retry_.worked();
    }

    void finish() {
        if (!writer_) return;
        std::exchange(writer_, nullptr)->finish();
        if (segments_) segments_->end();
    }

private:
    void begin(double time) {
        if (retry_.is_failing() && !segments_) segments_.emplace(file_, std::nullopt);
        writer_ =
            std::make_unique<VideoWriter>(segments_ ? segments_->begin() : file_, frame_rate_);
        first_time_ = time;
    }

    fs::path file_;
    Rotation rotation_;
    double frame_rate_;
    std::optional<Segments> segments_;
    std::unique_ptr<VideoWriter> writer_;
    double first_time_ = 0;
    RetrySchedule retry_;
    std::string failure_;
};

class VideoSink final : public Sink {
public:
    VideoSink(fs::path file, const Rotation& rotation)
        : file_(std::move(file)), rotation_(rotation) {}

    [[nodiscard]] bool wants_pictures() const override { return true; }

    void start(std::span<const SourceSummary> sources) override {
        check_encoder_choice();
        const auto inputs = input_files(sources);
        const auto names = short_names(sources);
        for (std::size_t index = 0; index < sources.size(); ++index) {
            auto file = file_;
            if (sources.size() > 1) {
                file.replace_filename(formatted("{}-{}{}", file_.stem().string(), names[index],
                                                file_.extension().string()));
            }
            videos_.emplace_back(file, rotation_, sources[index], inputs);
        }
    }

    void write(const FrameResult& result) override {
        if (result.picture) videos_.at(result.source).write(*result.picture, result.time);
    }

    void finish() override {
        // One file that fails must not leave the others unfinished.
        std::exception_ptr failure;
        for (auto& video : videos_) {
            try {
                video.finish();
            } catch (const Error&) {
                if (!failure) failure = std::current_exception();
            }
        }
        if (failure) std::rethrow_exception(failure);
    }

private:
    fs::path file_;
    Rotation rotation_;
    std::deque<Video> videos_;
};

} // namespace

std::unique_ptr<Sink> make_video_sink(const fs::path& file, const Rotation& rotation) {
    return std::make_unique<VideoSink>(file, rotation);
}

} // namespace kernhost
