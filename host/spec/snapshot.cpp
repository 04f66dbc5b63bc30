#include "spec/snapshot.hpp"

#include "core/hash.hpp"
#include "core/limited_read.hpp"
#include "inference/graph/limits.hpp"

namespace kernhost {
namespace {

/// Smaller files are always read, in case the file system's clock is too coarse for the stamp.
constexpr std::int64_t large_file_bytes = 1 << 20;

fs::path key_for(const fs::path& file) { return fs::absolute(file).lexically_normal(); }

} // namespace

Manifest manifest_of(const FileVersions& files) {
    Manifest manifest;
    for (const auto& [file, version] : files) manifest[file] = version.hash;
    return manifest;
}

FileVersion file_version(std::string bytes) {
    auto hash = content_hash(bytes);
    return {std::make_shared<std::string>(std::move(bytes)), std::move(hash)};
}

FileVersion read_file_version(const fs::path& file, const FileVersions& known) {
    const auto stamp = stamp_of(file); // Taken first, it shows a change during the read.
    if (!stamp.exists()) return {};
    const auto earlier = known.find(key_for(file));
    if (stamp.size >= large_file_bytes && earlier != known.end() &&
        earlier->second.stamp == stamp) {
        return earlier->second;
    }
    if (lower_case(file.extension().native()) == ".onnx") {
        require_size_within(file, graph::max_file_bytes + 1, "an ONNX file");
    }
    auto version = file_version(read_file(file));
    version.stamp = stamp;
    return version;
}

FileVersion Snapshot::version_of(const fs::path& file) {
    const std::scoped_lock lock(mutex_);
    const auto key = key_for(file);
    if (const auto known = files_.find(key); known != files_.end()) return known->second;
    const auto fixed = options_.fixed.find(key);
    auto version =
        fixed != options_.fixed.end() ? fixed->second : read_file_version(file, options_.known);
    if (disowned_.contains(key) || (loaded_ && !version.bytes)) return version;
    files_.emplace(key, version);
    if (options_.on_read) options_.on_read(key, version);
    return version;
}

std::shared_ptr<const std::string> Snapshot::add(const fs::path& file, std::string bytes) {
    const auto version = file_version(std::move(bytes));
    const std::scoped_lock lock(mutex_);
    files_[key_for(file)] = version;
    return version.bytes;
}

fs::path Snapshot::data_file(const fs::path& file) {
    const auto version = version_of(file);
    const bool is_fixed = options_.fixed.contains(key_for(file));
    if (!is_fixed || !options_.write_copy || read_file_version(file, {}).hash == version.hash) {
        return file;
    }
    return options_.write_copy(file, version);
}

void Snapshot::disown(const fs::path& file) {
    const std::scoped_lock lock(mutex_);
    if (files_.erase(key_for(file)) > 0) disowned_.insert(key_for(file));
}

void Snapshot::finish_loading() {
    const std::scoped_lock lock(mutex_);
    loaded_ = true;
    std::erase_if(files_, [](const auto& entry) { return !entry.second.bytes; });
    options_.known.clear();
    options_.on_read = nullptr;
}

FileVersions Snapshot::files() const {
    const std::scoped_lock lock(mutex_);
    return files_;
}

std::string Snapshot::hash() const {
    std::multiset<std::string> parts;
    for (const auto& [file, version] : files()) {
        if (version.bytes) parts.insert(file.filename().native() + version.hash);
    }
    Hasher all;
    for (const auto& part : parts) all.add(part);
    return all.hex();
}

} // namespace kernhost
