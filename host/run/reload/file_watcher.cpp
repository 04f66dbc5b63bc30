#include "run/reload/file_watcher.hpp"

#include "core/log.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

namespace kernhost {
namespace {

using namespace std::chrono_literals;

constexpr auto polling_interval = 250ms;
constexpr auto step = 5ms;
/// Long enough for the rest of an editor's "save all".
constexpr auto rest_after_event = 20ms;
/// When nothing tells whether the writer has finished, or when it has left a file empty.
constexpr auto rest_in_doubt = 750ms;
constexpr auto longest_stall = 30s;
constexpr std::uint32_t name_changes = IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO;

/// git holds this lock from before a checkout's first file until after its last.
bool git_is_working_on(const fs::path& file) {
    for (auto folder = file; folder.has_relative_path();) {
        folder = folder.parent_path();
        std::error_code absent;
        const auto locked = fs::last_write_time(folder / ".git/index.lock", absent);
        if (!absent) return fs::file_time_type::clock::now() - locked < longest_stall;
    }
    return false;
}

} // namespace

FileWatcher::FileWatcher(bool use_inotify)
    : inotify_(use_inotify ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1),
      wake_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
    if (use_inotify && !inotify_) log::debug("inotify cannot be had, so files are polled");
}

void FileWatcher::watch(const std::map<fs::path, FileStamp>& files) {
    const auto removed =
        std::erase_if(files_, [&](const auto& entry) { return !files.contains(entry.first); });
    const auto kept = files_.size();
    files_.insert(files.begin(), files.end());
    if (removed == 0 && files_.size() == kept) return;
    watch_folders();
    compare_stamps(static_cast<bool>(inotify_));
}

void FileWatcher::watch_folders() {
    if (!inotify_) return;
    event_names_.clear();
    for (const auto& [file, stamp] : files_) {
        std::error_code absent;
        event_names_.insert(fs::weakly_canonical(file, absent));
        event_names_.insert(fs::weakly_canonical(file.parent_path(), absent) / file.filename());
    }
    std::map<int, fs::path> folders;
    for (const auto& name : event_names_) {
        const int number = inotify_add_watch(inotify_.get(), name.parent_path().c_str(),
                                             name_changes | IN_MODIFY | IN_CLOSE_WRITE);
        if (number >= 0) folders[number] = name.parent_path();
    }
    for (const auto& [number, folder] : folders_) {
        if (!folders.contains(number)) inotify_rm_watch(inotify_.get(), number);
    }
    folders_ = std::move(folders);
}

bool FileWatcher::wait(Milliseconds patience) {
    const auto deadline = Clock::now() + patience;
    while (!at_rest()) {
        const auto left = std::chrono::ceil<Milliseconds>(deadline - Clock::now());
        if (left <= 0ms || !listen(std::min(left, quiet_at_ ? step : polling_interval))) {
            return false;
        }
    }
    quiet_at_.reset();
    watch_folders(); // A link may lead somewhere else now.
    return true;
}

bool FileWatcher::disturbed(Milliseconds patience) {
    const auto deadline = Clock::now() + patience;
    listen(0ms);
    compare_stamps(static_cast<bool>(inotify_));
    while (!quiet_at_ && Clock::now() < deadline) listen(step);
    if (!quiet_at_ && being_written()) quiet_at_ = Clock::now();
    return quiet_at_.has_value();
}

void FileWatcher::wake() { eventfd_write(wake_.get(), 1); }

bool FileWatcher::listen(Milliseconds patience) {
    std::array<pollfd, 2> waiting{{{wake_.get(), POLLIN, 0}, {inotify_.get(), POLLIN, 0}}};
    poll(waiting.data(), waiting.size(), static_cast<int>(patience.count()));
    const bool has_events = (waiting[1].revents & POLLIN) != 0;
    if (has_events && read_events()) {
        compare_stamps(true);
    } else if (Clock::now() - compared_at_ >= polling_interval) {
        compare_stamps(false);
    } else if (has_events && patience > 0ms) {
        std::this_thread::sleep_for(step); // An output in a script's folder raises one a frame.
    }
    eventfd_t ignored = 0;
    return eventfd_read(wake_.get(), &ignored) != 0;
}

bool FileWatcher::read_events() {
    alignas(inotify_event) std::array<char, 16384> buffer{};
    const auto size = read(inotify_.get(), buffer.data(), buffer.size());
    bool may_matter = false;
    for (ssize_t at = 0; at < size;) {
        const auto& event = *reinterpret_cast<const inotify_event*>(&buffer.at(at));
        at += static_cast<ssize_t>(sizeof event + event.len);
        // Any name may be a link that leads to the files.
        may_matter |= (event.mask & (name_changes | IN_Q_OVERFLOW)) != 0;
        if ((event.mask & IN_Q_OVERFLOW) != 0) open_writes_.clear();
        if (event.len == 0 || !folders_.contains(event.wd)) continue;

        const auto name = folders_.at(event.wd) / static_cast<const char*>(event.name);
        if ((event.mask & IN_MODIFY) != 0) {
            open_writes_[name] = Clock::now();
        } else {
            open_writes_.erase(name);
        }
        if (event_names_.contains(name)) {
            may_matter = true;
            quiet_at_ = Clock::now() + rest_after_event;
        }
    }
    return may_matter;
}

void FileWatcher::compare_stamps(bool announced) {
    compared_at_ = Clock::now();
    for (auto& [file, stamp] : files_) {
        const auto now = stamp_of(file);
        if (now == stamp) continue;
        stamp = now;
        // The stamp may show a change a moment before its event arrives.
        const auto quiet_at = compared_at_ + (announced ? rest_after_event : rest_in_doubt);
        quiet_at_ = std::max(quiet_at_.value_or(quiet_at), quiet_at);
    }
    std::erase_if(open_writes_,
                  [&](const auto& write) { return compared_at_ - write.second > longest_stall; });
}

bool FileWatcher::being_written() const {
    return std::ranges::any_of(
        open_writes_, [&](const auto& write) { return event_names_.contains(write.first); });
}

bool FileWatcher::at_rest() const {
    if (!quiet_at_ || Clock::now() < *quiet_at_ || being_written()) return false;
    const bool waited_long = Clock::now() >= *quiet_at_ + rest_in_doubt;
    return std::ranges::none_of(files_, [&](const auto& entry) {
        const auto& [file, stamp] = entry;
        const auto age = std::chrono::system_clock::now().time_since_epoch() -
                         std::chrono::nanoseconds(stamp.changed_nanoseconds);
        const bool just_emptied = stamp.exists() && stamp.size == 0 && age < rest_in_doubt;
        return (just_emptied && !waited_long) || git_is_working_on(file);
    });
}

} // namespace kernhost
