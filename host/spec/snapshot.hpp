#pragma once

#include "core/file_stamp.hpp"

#include <functional>
#include <map>
#include <mutex>
#include <set>

namespace kernhost {

/// A file's contents at one time.
struct FileVersion {
    /// Null, with an empty hash, when there was no such file.
    std::shared_ptr<const std::string> bytes;
    std::string hash;
    FileStamp stamp;
};

/// By absolute path.
using FileVersions = std::map<fs::path, FileVersion>;
/// Names a version: the hash of each of its files, by absolute path.
using Manifest = std::map<std::string, std::string>;

Manifest manifest_of(const FileVersions& files);
FileVersion file_version(std::string bytes);
/// Takes a large file from `known` if it has not changed. Throws InputError if it is unreadable.
FileVersion read_file_version(const fs::path& file, const FileVersions& known);

struct SnapshotOptions {
    /// These are used whatever the disk holds now, as when going back to an earlier version.
    FileVersions fixed;
    /// Large files are taken from here if they have not changed.
    FileVersions known;
    /// Told of each file as it joins.
    std::function<void(const fs::path&, const FileVersion&)> on_read;
    /// Puts a fixed file on disk, for a script that opens it by name.
    std::function<fs::path(const fs::path&, const FileVersion&)> write_copy;
};

/// Every file that one version of a pipeline is made of. Each is read once, so a version never
/// mixes the old and new text of a file, and its hash names exactly what is running.
class Snapshot {
public:
    explicit Snapshot(SnapshotOptions options = {}) : options_(std::move(options)) {}

    /// The file as first read, or as found to be absent.
    FileVersion version_of(const fs::path& file);
    /// Its bytes; null when there was no such file.
    std::shared_ptr<const std::string> find(const fs::path& file) { return version_of(file).bytes; }
    /// Adds the contents of a pipe, which `find` does not read.
    std::shared_ptr<const std::string> add(const fs::path& file, std::string bytes);
    /// Adds a data file, and returns a path at which a script finds this version's contents.
    fs::path data_file(const fs::path& file);
    /// Leaves out a file that the version itself writes, which would otherwise reload it for ever.
    void disown(const fs::path& file);
    /// Ends loading: absent files no longer matter, and nobody is told of further ones.
    void finish_loading();

    [[nodiscard]] FileVersions files() const;
    /// Covers names and contents, but not folders, so it is the same on every machine.
    [[nodiscard]] std::string hash() const;

    /// "STAGE.PARAM=VALUE": what an application has set since it opened the pipeline.
    std::vector<std::string> settings;

private:
    mutable std::mutex mutex_;
    SnapshotOptions options_;
    FileVersions files_;
    std::set<fs::path> disowned_;
    bool loaded_ = false;
};

} // namespace kernhost
