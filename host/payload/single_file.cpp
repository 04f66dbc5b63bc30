#include "payload/single_file.hpp"

#include "core/hash.hpp"
#include "payload/archive.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace kernhost::payload {
namespace {

/// The file's last bytes, which are also the format's version.
constexpr std::string_view runtime_mark = "kernhst1";
constexpr std::string_view bundle_mark = "kernapp1";
constexpr int app_compression_level = 6;

struct PartEntry {
    std::uint64_t archive_offset;
    std::array<char, 32> checksum;
};

std::string entry_bytes(std::uint64_t archive_offset, std::string_view checksum) {
    PartEntry entry{archive_offset, {}};
    checksum.copy(entry.checksum.data(), entry.checksum.size());
    return {reinterpret_cast<const char*>(&entry), sizeof entry};
}

[[noreturn]] void refuse_trailer() { throw DamageError("its trailer makes no sense"); }

PartEntry take_last_entry(std::string_view& contents) {
    PartEntry entry{};
    if (contents.size() < sizeof entry) refuse_trailer();
    std::memcpy(&entry, contents.end() - sizeof entry, sizeof entry);
    contents.remove_suffix(sizeof entry);
    return entry;
}

/// Takes the part's archive off the end.
Part take_last_part(std::string_view& contents, const PartEntry& entry) {
    std::string checksum(entry.checksum.begin(), entry.checksum.end());
    // The checksum becomes a folder's name.
    if (entry.archive_offset > contents.size() ||
        checksum.find_first_not_of("0123456789abcdef") != std::string::npos) {
        refuse_trailer();
    }
    const auto archive = contents.substr(entry.archive_offset);
    contents.remove_suffix(archive.size());
    return {.archive = archive, .checksum = std::move(checksum)};
}

void fill_bundle(const FileDescriptor& file, const fs::path& path, const fs::path& name,
                 const Part& runtime, const fs::path& app) {
    const auto write = [&](std::string_view bytes) { write_all(file.get(), bytes, name.native()); };
    const auto trailer = [&](std::string_view app_checksum) {
        return entry_bytes(runtime.lead.size() + runtime.archive.size(), app_checksum) +
               entry_bytes(runtime.lead.size(), runtime.checksum) + std::string(bundle_mark);
    };
    write(runtime.lead);
    write(runtime.archive);
    pack_folder(app, app_compression_level, write);
    // The archive may not fit in memory, so it is hashed where it lies, under a stand-in trailer.
    const auto archive_end = lseek(file.get(), 0, SEEK_CUR);
    write(trailer(runtime.checksum));
    const auto checksum = SingleFile(path).app().value_or(Part{}).actual_checksum();
    lseek(file.get(), archive_end, SEEK_SET);
    write(trailer(checksum));
}

} // namespace

std::string make_single_file(std::string_view launcher, std::string_view archive) {
    const Part runtime{.lead = launcher, .archive = archive};
    return std::string(launcher).append(archive) +
           entry_bytes(launcher.size(), runtime.actual_checksum()).append(runtime_mark);
}

std::string Part::actual_checksum() const { return Hasher().add(lead).add(archive).hex(); }

void Part::verify() const {
    if (actual_checksum() != checksum) throw DamageError("its contents do not match its checksum");
}

SingleFile::SingleFile(const fs::path& path) {
    const auto unreadable = [&] {
        return Error("{}: cannot be read: {}", path.string(), system_message(errno));
    };
    const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0) throw unreadable();
    identity_ = formatted("{} {} {} {}.{}\t{}", status.st_dev, status.st_ino, status.st_size,
                          status.st_ctim.tv_sec, status.st_ctim.tv_nsec, path.native());

    std::string_view contents;
    if (const auto size = static_cast<std::size_t>(status.st_size); size > 0) {
        void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
        if (start == MAP_FAILED) throw unreadable();
        mapping_ = std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); });
        contents = {static_cast<const char*>(start), size};
    }

    const bool is_bundle = contents.ends_with(bundle_mark);
    if (!is_bundle && !contents.ends_with(runtime_mark)) {
        throw DamageError("its end is missing, as after a partial copy or `strip`");
    }
    contents.remove_suffix(runtime_mark.size());
    const auto runtime_entry = take_last_entry(contents);
    if (is_bundle) {
        const auto app_entry = take_last_entry(contents);
        app_ = take_last_part(contents, app_entry);
    }
    runtime_ = take_last_part(contents, runtime_entry);
    runtime_.lead = contents;
}

void write_bundle(const fs::path& bundle, const Part& runtime, const fs::path& app) {
    const auto unwritable = [&] {
        return InputError("{}: cannot be written: {}", bundle.string(), system_message(errno));
    };
    const auto partial = bundle.parent_path() / formatted(".partial-{}", getpid());
    const FileDescriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0777));
    if (!file) throw unwritable();
    try {
        fill_bundle(file, partial, bundle, runtime, app);
        if (fdatasync(file.get()) != 0 || rename(partial.c_str(), bundle.c_str()) != 0) {
            throw unwritable();
        }
    } catch (const std::exception&) {
        unlink(partial.c_str());
        throw;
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
