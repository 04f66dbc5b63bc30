#include "core/files.hpp"

#include "core/error.hpp"
#include "core/limited_read.hpp"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <random>

namespace kernhost {

FileDescriptor::~FileDescriptor() {
    if (number_ >= 0) close(number_);
}

std::string read_file(const fs::path& path) { return read_at_most(path, SIZE_MAX, "memory"); }

void write_all(int descriptor, std::string_view bytes, std::string_view name) {
    while (!bytes.empty()) {
        const auto count = write(descriptor, bytes.data(), bytes.size());
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) throw Error("{}: cannot be written: {}", name, system_message(errno));
        bytes.remove_prefix(static_cast<std::size_t>(count));
    }
}

void write_file_atomically(const fs::path& path, std::string_view bytes, Durability durability) {
    const auto partial =
        path.parent_path() / formatted(".partial-{}-{:08x}", getpid(), std::random_device{}());
    const FileDescriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file) throw Error("{}: cannot be written: {}", path.string(), system_message(errno));
    try {
        write_all(file.get(), bytes, path.string());
        if (durability == Durability::power_cut) fdatasync(file.get());
        if (rename(partial.c_str(), path.c_str()) != 0) {
            throw Error("{}: cannot be written: {}", path.string(), system_message(errno));
        }
    } catch (const Error&) {
        unlink(partial.c_str());
        throw;
    }
}

std::vector<fs::path> glob_paths(const std::string& pattern) {
    glob_t matches{};
    const std::unique_ptr<glob_t, decltype(&globfree)> owner(&matches, &globfree);
    if (glob(pattern.c_str(), GLOB_NOSORT | GLOB_BRACE, nullptr, &matches) != 0) return {};
    std::vector<fs::path> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    std::ranges::sort(paths, natural_less, [](const fs::path& path) { return path.native(); });
    return paths;
}

std::optional<std::string> environment_variable(const char* name) {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0') return std::nullopt;
    return value;
}

} // namespace kernhost
