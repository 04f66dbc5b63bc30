#include "run/reload/watched_files.hpp"

namespace kernhost {

FileStamps stamps_of(const FileVersions& files) {
    FileStamps stamps;
    for (const auto& [file, version] : files) stamps.emplace(file, version.stamp);
    return stamps;
}

WatchedFiles::WatchedFiles(bool enabled)
    : enabled_(enabled), watcher_(enabled && environment_variable("KERNHOST_WATCH") != "poll") {}

void WatchedFiles::set_failed(FileStamps files) {
    const std::scoped_lock lock(mutex_);
    failed_ = std::move(files);
}

void WatchedFiles::add_failed(FileStamps files) {
    const std::scoped_lock lock(mutex_);
    failed_.merge(files);
}

void WatchedFiles::accept_as_it_is(const fs::path& file) {
    const std::scoped_lock lock(mutex_);
    failed_[file] = stamp_of(file);
}

void WatchedFiles::watch(FileStamps of_loaded_versions) {
    if (!enabled_) return;
    std::unique_lock lock(mutex_);
    auto stamps = failed_;
    lock.unlock();
    stamps.merge(of_loaded_versions);
    watcher_.watch(stamps);
}

} // namespace kernhost
