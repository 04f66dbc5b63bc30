#pragma once

#include "run/reload/version_loader.hpp"
#include "run/reload/watched_files.hpp"

namespace kernhost {

/// The versions that a rollback can go back to. Only their files are kept, so they hold no device
/// memory. Use it only while holding Versions::turns().
class EarlierVersions {
public:
    /// `files` has the oldest first.
    EarlierVersions(const VersionLoader& loader, WatchedFiles& watched,
                    std::vector<FileVersions> files)
        : loader_(loader), watched_(watched), files_(std::move(files)) {}

    [[nodiscard]] bool empty() const { return files_.empty(); }
    /// Forgets the oldest, if that makes more than three.
    void add(const Pipeline& replaced);
    /// Takes the newest off the list.
    std::shared_ptr<Snapshot> take_newest();
    /// Loads the newest that will still load, to run in place of `failed`. Null if none will.
    std::shared_ptr<Pipeline> load_in_place_of(const Pipeline& failed);

private:
    const VersionLoader& loader_;
    WatchedFiles& watched_;
    std::vector<FileVersions> files_;
};

} // namespace kernhost
