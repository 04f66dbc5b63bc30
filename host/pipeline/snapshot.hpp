#pragma once

#include "core/files.hpp"

#include <map>
#include <mutex>

namespace kernhost {

/// Every file that one version of a pipeline is made of. Each is read once, so a version never
/// mixes the old and new text of a file, and its hash names exactly what is running.
class Snapshot {
public:
    /// The bytes as first read; null when there was no such file.
    std::shared_ptr<const std::string> find(const fs::path& file);
    /// The same, but a file that cannot be read is an InputError.
    std::shared_ptr<const std::string> read(const fs::path& file);
    /// Adds a file that was read before the snapshot began.
    void add(const fs::path& file, std::string bytes);

    /// Covers names and contents, but not folders, so it is the same on every machine.
    [[nodiscard]] std::string hash() const;

private:
    mutable std::mutex mutex_;
    std::map<fs::path, std::shared_ptr<const std::string>> files_;
};

} // namespace kernhost
