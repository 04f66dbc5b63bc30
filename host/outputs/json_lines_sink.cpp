#include "outputs/json_lines_sink.hpp"

#include "core/error.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace kernhost {
namespace {

class JsonLinesSink final : public Sink {
public:
    explicit JsonLinesSink(fs::path target) : target_(std::move(target)) {}

    void start(std::span<const SourceSummary> /*sources*/) override {
        if (is_stdout()) {
            file_ = FileDescriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
        } else {
            std::error_code reported_below;
            fs::create_directories(target_.parent_path(), reported_below);
            file_ = FileDescriptor(
                open(target_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
        }
        if (!file_) throw InputError("{}: cannot be written: {}", name(), system_message(errno));
    }

    // Unbuffered, so that whoever follows the file sees whole lines, and a kill loses none.
    void write(const FrameResult& result) override {
        try {
            write_all(file_.get(), result.record + '\n', name());
        } catch (const Error&) {
            if (!is_stdout()) std::ignore = ftruncate(file_.get(), whole_lines_end_);
            throw;
        }
        whole_lines_end_ += static_cast<off_t>(result.record.size() + 1);
    }

    void finish() override { file_ = {}; }

private:
    [[nodiscard]] bool is_stdout() const { return target_ == "-"; }
    [[nodiscard]] std::string name() const {
        return is_stdout() ? "standard output" : target_.string();
    }

    fs::path target_;
    FileDescriptor file_;
    off_t whole_lines_end_ = 0;
};

} // namespace

std::unique_ptr<Sink> make_json_lines_sink(const fs::path& target) {
    return std::make_unique<JsonLinesSink>(target);
}

} // namespace kernhost
