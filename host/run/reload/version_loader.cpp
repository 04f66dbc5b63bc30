#include "run/reload/version_loader.hpp"

#include "core/app_layout.hpp"
#include "core/error.hpp"
#include "core/log.hpp"

namespace kernhost {

VersionLoader::VersionLoader(LoadVersion load, RuntimeLayout layout,
                             std::optional<SavedFiles> saved, FileVersions piped,
                             ReportEvent report)
    : load_(std::move(load)), layout_(std::move(layout)), saved_(std::move(saved)),
      piped_(std::move(piped)), report_(std::move(report)) {}

bool VersionLoader::never_changes(const fs::path& file) const {
    const auto app = running_app();
    return lies_under(file, layout_.root) || (app && lies_under(file, app->files())) ||
           piped_.contains(file);
}

std::shared_ptr<Snapshot> VersionLoader::snapshot_of_disk(const FileVersions& suspects) const {
    auto manifest = manifest_of(suspects);
    report_(Trying{manifest});
    const auto on_read = [this, manifest](const fs::path& file,
                                          const FileVersion& version) mutable {
        if (never_changes(file) || !version.bytes || manifest[file] == version.hash) return;
        manifest[file] = version.hash;
        report_(Trying{manifest});
    };
    return std::make_shared<Snapshot>(
        SnapshotOptions{.fixed = piped_, .known = suspects, .on_read = on_read});
}

std::shared_ptr<Snapshot> VersionLoader::snapshot_of(FileVersions files) const {
    SnapshotOptions options{.fixed = std::move(files)};
    options.fixed.insert(piped_.begin(), piped_.end());
    if (saved_) options.write_copy = std::bind_front(&SavedFiles::save, *saved_);
    return std::make_shared<Snapshot>(std::move(options));
}

std::unique_ptr<Pipeline> VersionLoader::load(const std::shared_ptr<Snapshot>& snapshot,
                                              const Pipeline* running) const {
    auto pipeline = load_(snapshot, running);
    snapshot->finish_loading();
    return pipeline;
}

FileVersions VersionLoader::own_files(const Snapshot& snapshot) const {
    auto files = snapshot.files();
    std::erase_if(files, [&](const auto& entry) { return never_changes(entry.first); });
    return files;
}

void VersionLoader::save(const Snapshot& snapshot) {
    if (!saved_) return;
    try {
        for (const auto& [file, version] : own_files(snapshot)) {
            std::ignore = saved_->save(file, version);
        }
    } catch (const Error& error) {
        if (std::exchange(warned_, true)) return;
        log::warning("this version cannot be kept, so a crash cannot go back to it: {}",
                     std::string_view(error.what()));
    }
}

std::vector<FileVersions> VersionLoader::restore(std::span<const Manifest> manifests) const {
    std::vector<FileVersions> versions;
    if (!saved_) return versions;
    for (const auto& manifest : manifests) {
        versions.push_back(
            saved_->restore(manifest, versions.empty() ? FileVersions{} : versions.back()));
    }
    return versions;
}

} // namespace kernhost
