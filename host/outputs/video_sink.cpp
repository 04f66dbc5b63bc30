#include "outputs/video_sink.hpp"

#include "core/error.hpp"
#include "media/output_files.hpp"
#include "media/video_writer.hpp"

#include <unistd.h>

#include <cerrno>
#include <deque>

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

class VideoSink final : public Sink {
public:
    explicit VideoSink(fs::path file) : file_(std::move(file)) {}

    [[nodiscard]] bool wants_pictures() const override { return true; }

    void start(std::span<const SourceSummary> sources) override {
        InputFiles inputs;
        std::vector<std::string> names;
        for (const auto& source : sources) {
            inputs.add_source(source.uri.empty() ? source.name : source.uri);
            names.push_back(source.name);
        }
        const auto parts = file_name_parts(names);
        for (std::size_t index = 0; index < sources.size(); ++index) {
            auto file = file_;
            if (sources.size() > 1) {
                file.replace_filename(formatted("{}-{}{}", file_.stem().string(), parts[index],
                                                file_.extension().string()));
            }
            check_writable(file, inputs);
            writers_.emplace_back(file, sources[index].frame_rate);
        }
    }

    void write(const FrameResult& result) override {
        if (result.picture) writers_.at(result.source).write(*result.picture, result.time);
    }

    void finish() override {
        // One file that fails must not leave the others unfinished.
        std::exception_ptr failure;
        for (auto& writer : writers_) {
            try {
                writer.finish();
            } catch (const Error&) {
                if (!failure) failure = std::current_exception();
            }
        }
        if (failure) std::rethrow_exception(failure);
    }

private:
    fs::path file_;
    std::deque<VideoWriter> writers_;
};

} // namespace

std::unique_ptr<Sink> make_video_sink(const fs::path& file) {
    return std::make_unique<VideoSink>(file);
}

} // namespace kernhost
