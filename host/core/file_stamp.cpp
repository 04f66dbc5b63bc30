#include "core/file_stamp.hpp"

#include <sys/stat.h>

namespace kernhost {

FileStamp stamp_of(const fs::path& file) {
    struct stat status{};
    if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
    // The change time, since `cp -p` and rsync set the modification time back.
    return {status.st_dev, status.st_ino, status.st_size,
            status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec};
}

} // namespace kernhost
