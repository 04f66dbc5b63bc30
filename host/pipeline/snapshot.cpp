#include "pipeline/snapshot.hpp"

#include "core/hash.hpp"

#include <set>

namespace kernhost {
namespace {

fs::path key_for(const fs::path& file) { return fs::absolute(file).lexically_normal(); }

} // namespace

std::shared_ptr<const std::string> Snapshot::find(const fs::path& file) {
    {
        const std::scoped_lock lock(mutex_);
        if (const auto known = files_.find(key_for(file)); known != files_.end()) {
            return known->second;
        }
    }
    std::error_code unreadable;
    return fs::is_regular_file(file, unreadable) ? read(file) : nullptr;
}

std::shared_ptr<const std::string> Snapshot::read(const fs::path& file) {
    const std::scoped_lock lock(mutex_);
    const auto key = key_for(file);
    if (!files_.contains(key)) files_.emplace(key, std::make_shared<std::string>(read_file(file)));
    return files_.at(key);
}

void Snapshot::add(const fs::path& file, std::string bytes) {
    const std::scoped_lock lock(mutex_);
    files_.try_emplace(key_for(file), std::make_shared<std::string>(std::move(bytes)));
}

std::string Snapshot::hash() const {
    const std::scoped_lock lock(mutex_);
    std::multiset<std::string> parts;
    for (const auto& [file, bytes] : files_) {
        parts.insert(Hasher().add(file.filename().native()).add(*bytes).hex());
    }
    Hasher all;
    for (const auto& part : parts) all.add(part);
    return all.hex();
}

} // namespace kernhost
