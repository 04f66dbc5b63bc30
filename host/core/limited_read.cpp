#include "core/limited_read.hpp"

#include "core/error.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

namespace kernhost {
namespace {

[[noreturn]] void refuse(const fs::path& path, std::size_t most_bytes, std::string_view what) {
    throw InputError("{}: is too large for {}; the limit is {} MB", path.string(), what,
                     most_bytes / megabyte);
}

} // namespace

void require_size_within(const fs::path& path, std::size_t most_bytes, std::string_view what) {
    std::error_code no_size;
    const auto size = fs::file_size(path, no_size);
    if (!no_size && size > most_bytes) refuse(path, most_bytes, what);
}

std::string read_at_most(const fs::path& path, std::size_t most_bytes, std::string_view what) {
    require_size_within(path, most_bytes, what);
    const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string bytes;
    std::vector<char> chunk(std::size_t{1} << 16);
    while (file) {
        const auto count = read(file.get(), chunk.data(), chunk.size());
        if (count == 0) return bytes;
        if (count < 0 && errno != EINTR) break;
        if (count > 0) bytes.append(chunk.data(), static_cast<std::size_t>(count));
        if (bytes.size() > most_bytes) refuse(path, most_bytes, what);
    }
    throw InputError("{}: cannot be read: {}", path.string(), system_message(errno));
}

} // namespace kernhost
