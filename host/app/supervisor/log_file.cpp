#include "app/supervisor/log_file.hpp"

#include "core/error.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace kernhost {
namespace {

/// The log starts before the pipeline is read, so it can tell an input only by its name.
void check_is_no_input(const fs::path& file) {
    constexpr auto inputs = std::to_array<std::string_view>(
        {".avi", ".bmp", ".cu", ".cuh", ".engine", ".jpeg", ".jpg", ".mkv", ".mov", ".mp4", ".onnx",
         ".png", ".py", ".ts", ".webm", ".webp", ".yaml", ".yml"});
    if (std::ranges::count(inputs, lower_case(file.extension().native())) == 0) return;
    throw InputError("{}: is named like an input, which the log would spoil; end its name in .log",
                     file.string());
}

} // namespace

LogFile::LogFile(const Target& target) : path_(target.location()) {
    target.allow({"rotate", "keep"});
    check_is_no_input(path_);
    rotation_ = Rotation::of(target);
    std::error_code reported_below;
    fs::create_directories(path_.parent_path(), reported_below);
    if (rotation_.is_on()) segments_.emplace(path_, rotation_.keep);
    open_next();
}

LogFile::~LogFile() {
    try {
        if (segments_ && file_) segments_->end();
    } catch (const std::exception&) {
        return; // The ledger then shows the file as open, as after a crash.
    }
}

void LogFile::write(std::string_view lines) {
    const std::chrono::duration<double> age = Clock::now() - opened_;
    const bool is_full = size() > 0 && rotation_.is_due(size() + lines.size(), age.count());
    if (file_ && (is_full || has_moved())) {
        file_ = {};
        if (segments_) segments_->end();
    }
    if (!file_) open_next();
    const auto before = static_cast<off_t>(size());
    try {
        write_all(file_.get(), lines, path_.native());
    } catch (const Error&) {
        std::ignore = ftruncate(file_.get(), before); // Half a line would spoil the next one too.
        throw;
    }
    if (segments_) segments_->note_write();
}

bool LogFile::has_moved() const {
    struct stat opened{};
    struct stat named{};
    return fstat(file_.get(), &opened) != 0 || stat(path_.c_str(), &named) != 0 ||
           opened.st_dev != named.st_dev || opened.st_ino != named.st_ino;
}

std::uint64_t LogFile::size() const {
    struct stat status{};
    return fstat(file_.get(), &status) == 0 ? status.st_size : 0;
}

void LogFile::open_next() {
    if (segments_) path_ = segments_->begin();
    file_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
    if (!file_)
        throw InputError("{}: cannot be written: {}", path_.string(), system_message(errno));
    opened_ = Clock::now();
}

} // namespace kernhost
