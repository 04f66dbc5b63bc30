#pragma once

#include "core/file_stamp.hpp"
#include "core/immovable.hpp"

#include <chrono>
#include <map>
#include <set>

namespace kernhost {

/// Says when some files have changed and come to rest. inotify makes that quick and tells of
/// unfinished writes; polling finds what it misses, as on a network file system.
class FileWatcher : Immovable {
public:
    using Milliseconds = std::chrono::milliseconds;

    explicit FileWatcher(bool use_inotify);

    /// Replaces the list. A file new to it counts as changed if it no longer has its stamp.
    void watch(const std::map<fs::path, FileStamp>& files);
    /// True, once, for changes that have come to rest. False after `patience` or `wake`.
    bool wait(Milliseconds patience);
    /// Whether a change or a write is under way, or begins within `patience`.
    bool disturbed(Milliseconds patience);
    /// From any thread.
    void wake();

private:
    using Clock = std::chrono::steady_clock;

    /// Returns false if it was woken.
    bool listen(Milliseconds patience);
    bool read_events();
    void compare_stamps(bool announced);
    void watch_folders();
    [[nodiscard]] bool being_written() const;
    [[nodiscard]] bool at_rest() const;

    FileDescriptor inotify_;
    FileDescriptor wake_;
    std::map<fs::path, FileStamp> files_;
    /// The same files as events name them: with and without their own link resolved.
    std::set<fs::path> event_names_;
    std::map<int, fs::path> folders_;
    /// Files of those folders that were written to and have not been closed, and when.
    std::map<fs::path, Clock::time_point> open_writes_;
    /// Set while there is a change to report.
    std::optional<Clock::time_point> quiet_at_;
    Clock::time_point compared_at_;
};

} // namespace kernhost
