#include "payload/single_file.hpp"

#include "core/hash.hpp"
#include "payload/archive.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace kernhost::payload {
namespace {

constexpr std::array trailer_mark = {'k', 'e', 'r', 'n', 'h', 's', 't', '1'};

struct Trailer {
    std::uint64_t archive_offset;
    std::array<char, 32> checksum;
    std::array<char, 8> mark;
};

std::string checksum_of(std::string_view contents, std::size_t archive_offset) {
    return Hasher()
        .add(contents.substr(0, archive_offset))
        .add(contents.substr(archive_offset))
        .hex();
}

} // namespace

std::string make_single_file(std::string_view launcher, std::string_view archive) {
    std::string bytes(launcher);
    bytes += archive;
    Trailer trailer{launcher.size(), {}, trailer_mark};
    std::ranges::copy(checksum_of(bytes, launcher.size()), trailer.checksum.begin());
    return bytes.append(reinterpret_cast<const char*>(&trailer), sizeof trailer);
}

SingleFile::SingleFile(const fs::path& path) {
    const auto unreadable = [&] {
        return Error("{}: cannot be read: {}", path.string(), system_message(errno));
    };
    const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0) throw unreadable();

    Trailer trailer{};
    const auto end = status.st_size - static_cast<off_t>(sizeof trailer);
    if (end > 0 && pread(file.get(), &trailer, sizeof trailer, end) < 0) throw unreadable();
    if (trailer.mark != trailer_mark) {
        throw DamageError("its end is missing, as after a partial copy or `strip`");
    }
    const auto size = static_cast<std::size_t>(end);
    checksum_.assign(trailer.checksum.begin(), trailer.checksum.end());
    archive_offset_ = trailer.archive_offset;
    // The checksum becomes a folder's name.
    if (archive_offset_ > size ||
        checksum_.find_first_not_of("0123456789abcdef") != std::string::npos) {
        throw DamageError("its trailer makes no sense");
    }
    identity_ = formatted("{} {} {} {}.{}", status.st_dev, status.st_ino, status.st_size,
                          status.st_ctim.tv_sec, status.st_ctim.tv_nsec);

    const void* mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (mapping == MAP_FAILED) throw unreadable();
    contents_ = {static_cast<const char*>(mapping), size};
}

SingleFile::~SingleFile() { munmap(const_cast<char*>(contents_.data()), contents_.size()); }

void SingleFile::verify() const {
    if (checksum_of(contents_, archive_offset_) != checksum_) {
        throw DamageError("its contents do not match its checksum");
    }
}

fs::path own_executable() {
    std::error_code failure;
    auto path = fs::canonical("/proc/self/exe", failure);
    if (!failure) return path;
    // A file that was deleted or replaced since it started can still be opened through the link.
    if (fs::exists("/proc/self/exe", failure)) return "/proc/self/exe";
    path = fs::canonical(reinterpret_cast<const char*>(getauxval(AT_EXECFN)), failure);
    if (failure) throw Error("cannot find the program's own file: {}", failure.message());
    return path;
}

} // namespace kernhost::payload
