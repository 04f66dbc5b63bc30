#include "outputs/output_files.hpp"

#include "core/error.hpp"
#include "media/sources/source_files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <map>

namespace kernhost {
namespace {

constexpr std::size_t max_name_bytes = 64;

std::string safe_name(std::string name) {
    while (name.ends_with('/')) name.pop_back();
    const fs::path path(name);
    // "gate.mp4" loses its ending, and "camera.2" does not.
    const auto extension = path.extension().string();
    const bool is_file =
        extension.size() > 1 && std::isalpha(static_cast<unsigned char>(extension[1])) != 0;
    const auto last_part = (is_file ? path.stem() : path.filename()).string();

    std::string safe;
    for (const char letter : last_part) {
        const auto byte = static_cast<unsigned char>(letter);
        const bool continues_character = (byte & 0xc0U) == 0x80;
        if (safe.size() >= max_name_bytes + (continues_character ? 3 : 0)) break;
        if (byte >= 0x80 || std::isalnum(byte) != 0 || (letter == '-' && !safe.empty())) {
            safe += letter;
        } else if (!safe.empty() && !safe.ends_with('_')) {
            safe += '_';
        }
    }
    if (safe.ends_with('_')) safe.pop_back();
    return safe.empty() ? "source" : safe;
}

std::optional<std::pair<std::uint64_t, std::uint64_t>> identity_of(const fs::path& file) {
    struct stat status{};
    if (stat(file.c_str(), &status) != 0) return std::nullopt;
    return std::pair(status.st_dev, status.st_ino);
}

} // namespace

std::vector<std::string> file_name_parts(std::span<const std::string> source_names) {
    std::vector<std::string> parts;
    std::set<std::string> taken;
    std::map<std::string, int> copies;
    for (const auto& name : source_names) {
        const auto wanted = safe_name(name);
        auto part = wanted;
        while (!taken.insert(part).second) part = formatted("{}-{}", wanted, ++copies[wanted] + 1);
        parts.push_back(part);
    }
    return parts;
}

void check_can_create_in(const fs::path& folder, const fs::path& target) {
    // Permissions alone say nothing to root, nor about what kind of file system this is.
    auto probe = (folder / ".partial-XXXXXX").string();
    const FileDescriptor file(mkstemp(probe.data()));
    if (!file)
        throw InputError("{}: cannot be written: {}", target.string(), system_message(errno));
    unlink(probe.c_str());
}

void make_output_folder(const fs::path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error)
        throw InputError("{}: cannot be made a folder: {}", folder.string(), error.message());
    check_can_create_in(folder, folder);
}

fs::path resolved_path(const fs::path& path) {
    constexpr int most_links = 40;
    auto resolved = fs::absolute(path);
    std::error_code failure;
    for (int link = 0; link < most_links && fs::is_symlink(resolved, failure); ++link) {
        resolved = resolved.parent_path() / fs::read_symlink(resolved, failure);
    }
    if (auto canonical = fs::weakly_canonical(resolved, failure); !failure) resolved = canonical;
    return resolved.has_filename() ? resolved : resolved.parent_path();
}

void InputFiles::add(const fs::path& file) {
    if (const auto identity = identity_of(file)) identities_.insert(*identity);
}

void InputFiles::add_source(const std::string& uri) {
    for (const auto& file : source_files(uri)) add(file);
}

bool InputFiles::contains(const fs::path& file) const {
    const auto identity = identities_.empty() ? std::nullopt : identity_of(file);
    return identity && identities_.contains(*identity);
}

void InputFiles::check_replaceable(const fs::path& target) const {
    std::error_code ignored;
    if (fs::is_directory(target, ignored)) {
        throw InputError("{}: cannot be written: it is a folder", target.string());
    }
    if (contains(target)) {
        throw InputError("{}: is also a source; give the output another name", target.string());
    }
}

} // namespace kernhost
