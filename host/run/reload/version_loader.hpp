#pragma once

#include "execution/pipeline.hpp"
#include "run/reload/saved_files.hpp"
#include "run/run_events.hpp"

namespace kernhost {

/// Reads and loads a version through the snapshot. It may share the running one's models.
using LoadVersion =
    std::function<std::unique_ptr<Pipeline>(std::shared_ptr<Snapshot>, const Pipeline* running)>;

/// Loads versions from the disk or from memory, saying which files a fault would be due to.
class VersionLoader {
public:
    /// Without `saved`, nothing is kept on disk. `piped` are files that cannot be read again.
    VersionLoader(LoadVersion load, RuntimeLayout layout, std::optional<SavedFiles> saved,
                  FileVersions piped, ReportEvent report);

    /// `suspects` are the files known to have changed, which may not all be reached.
    [[nodiscard]] std::shared_ptr<Snapshot> snapshot_of_disk(const FileVersions& suspects) const;
    [[nodiscard]] std::shared_ptr<Snapshot> snapshot_of(FileVersions files) const;
    /// Throws InputError.
    [[nodiscard]] std::unique_ptr<Pipeline> load(const std::shared_ptr<Snapshot>& snapshot,
                                                 const Pipeline* running) const;

    /// The snapshot's files less the shipped and piped ones, which never change.
    [[nodiscard]] FileVersions own_files(const Snapshot& snapshot) const;
    /// Copies them to disk, for the next worker. A failure is only a warning, given once.
    void save(const Snapshot& snapshot);
    [[nodiscard]] std::vector<FileVersions> restore(std::span<const Manifest> manifests) const;

private:
    [[nodiscard]] bool never_changes(const fs::path& file) const;

    LoadVersion load_;
    RuntimeLayout layout_;
    std::optional<SavedFiles> saved_;
    FileVersions piped_;
    ReportEvent report_;
    bool warned_ = false;
};

} // namespace kernhost
