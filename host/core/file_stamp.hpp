#pragma once

#include "core/files.hpp"

namespace kernhost {

/// Differs whenever a path has come to name other contents. All zeros for no regular file.
struct FileStamp {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::int64_t size = 0;
    std::int64_t changed_nanoseconds = 0;

    bool operator==(const FileStamp&) const = default;

    [[nodiscard]] bool exists() const { return *this != FileStamp{}; }
};

/// Follows symbolic links.
FileStamp stamp_of(const fs::path& file);

} // namespace kernhost
