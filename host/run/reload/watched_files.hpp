#pragma once

#include "run/reload/file_watcher.hpp"
#include "spec/snapshot.hpp"

namespace kernhost {

using FileStamps = std::map<fs::path, FileStamp>;

FileStamps stamps_of(const FileVersions& files);

/// The files whose change starts a reload: those of the running and the waiting version, and those
/// of the last version that failed, since mending one of them is a change too.
class WatchedFiles : Immovable {
public:
    explicit WatchedFiles(bool enabled);

    // Any thread may call these four.

    void set_failed(FileStamps files);
    /// A file that is already listed keeps the stamp that it has.
    void add_failed(FileStamps files);
    /// Counts this file as changed only once it differs from how it is now.
    void accept_as_it_is(const fs::path& file);
    /// Ends a `wait`.
    void wake() { watcher_.wake(); }

    // These three are for the reloader's thread. FileWatcher describes the last two.

    void watch(FileStamps of_loaded_versions);
    bool wait(FileWatcher::Milliseconds patience) { return watcher_.wait(patience); }
    bool disturbed(FileWatcher::Milliseconds patience) {
        return enabled_ && watcher_.disturbed(patience);
    }

private:
    bool enabled_;
    FileWatcher watcher_;
    std::mutex mutex_;
    FileStamps failed_;
};

} // namespace kernhost
