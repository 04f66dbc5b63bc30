#include "run/reload/saved_files.hpp"

#include "core/error.hpp"
#include "core/log.hpp"

#include <sys/stat.h>

namespace kernhost {
namespace {

constexpr std::chrono::minutes grace{10};

} // namespace

fs::path SavedFiles::place_of(const fs::path& file, const std::string& hash) const {
    return versions_ / "files" / hash / file.filename();
}

void SavedFiles::make_folder() const { mkdir(versions_.c_str(), S_IRWXU); }

fs::path SavedFiles::save(const fs::path& file, const FileVersion& version) const {
    auto copy = place_of(file, version.hash);
    std::error_code reported_by_the_write;
    make_folder();
    fs::create_directories(copy.parent_path(), reported_by_the_write);
    fs::last_write_time(copy.parent_path(), fs::file_time_type::clock::now(),
                        reported_by_the_write);
    const auto stamp = stamp_of(copy);
    if (!stamp.exists() || std::cmp_not_equal(stamp.size, version.bytes->size())) {
        write_file_atomically(copy, *version.bytes, Durability::power_cut);
    }
    return copy;
}

FileVersions SavedFiles::restore(const Manifest& manifest, const FileVersions& known) const {
    FileVersions files;
    for (const auto& [file, hash] : manifest) {
        const auto same = known.find(file);
        auto version = same != known.end() ? same->second : FileVersion{};
        if (version.hash != hash) version = read_file_version(file, {});
        if (version.hash != hash) version = read_file_version(place_of(file, hash), {});
        if (version.hash == hash) {
            files.emplace(file, std::move(version));
        } else {
            log::warning("{}: its saved copy is lost or damaged, so the file itself is used", file);
        }
    }
    return files;
}

void SavedFiles::keep_only(const std::set<std::string>& hashes) const {
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(versions_ / "files", ignored)) {
        const auto age = fs::file_time_type::clock::now() - entry.last_write_time(ignored);
        if (age > grace && !hashes.contains(entry.path().filename())) {
            fs::remove_all(entry.path(), ignored);
        }
    }
}

} // namespace kernhost
