#include "core/writing_mark.hpp"

#include <fcntl.h>

namespace kernhost {
namespace {

/// On a byte far past any file's end, where it is in nobody's way.
struct flock writers_lock() {
    return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = off_t{1} << 62, .l_len = 1};
}

} // namespace

void mark_as_being_written(const FileDescriptor& file) {
    auto lock = writers_lock();
    fcntl(file.get(), F_SETLK, &lock);
}

bool is_being_written(const fs::path& file) {
    if (std::error_code absent; !fs::is_regular_file(file, absent)) return false;
    const FileDescriptor opened(open(file.c_str(), O_RDONLY | O_CLOEXEC));
    auto lock = writers_lock();
    return fcntl(opened.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
           lock.l_start == writers_lock().l_start;
}

} // namespace kernhost
