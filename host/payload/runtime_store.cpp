#include "payload/runtime_store.hpp"

#include "payload/archive.hpp"
#include "payload/pieces.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ranges>

namespace kernhost::payload {
namespace {

/// Every user of a runtime holds a shared lock on this file; its time is that of the last start.
constexpr std::string_view use_file = ".in-use";
/// Lists the identities of the single files whose contents were last checked, newest first.
constexpr std::string_view verified_file = ".verified";
constexpr std::size_t remembered_files = 16;
/// Starts the name of a folder that is being unpacked or removed.
constexpr std::string_view scratch_prefix = "scratch-";

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

/// False when the lock is taken and the operation does not wait, or the file system has no locks.
bool take_lock(const FileDescriptor& file, int operation) {
    while (flock(file.get(), operation) != 0) {
        if (errno != EINTR) return false;
    }
    return true;
}

FileDescriptor create_lock_file(const fs::path& path) {
    FileDescriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!file) throw_errno();
    return file;
}

class ScratchFolder : Immovable {
public:
    explicit ScratchFolder(const fs::path& store) {
        auto pattern = (store / scratch_prefix).string() + "XXXXXX";
        if (mkdtemp(pattern.data()) == nullptr) throw_errno();
        chmod(pattern.c_str(), S_IRWXU);
        path_ = pattern;
    }
    ~ScratchFolder() {
        std::error_code ignored;
        fs::remove_all(path_, ignored);
    }

    [[nodiscard]] const fs::path& path() const { return path_; }

private:
    fs::path path_;
};

void remove_unless_used(const fs::path& root) {
    const FileDescriptor use(open((root / use_file).c_str(), O_RDWR | O_CLOEXEC));
    if (use && !take_lock(use, LOCK_EX | LOCK_NB)) return;
    // Renamed first, so that an interruption cannot leave half a runtime under its real name.
    const auto doomed =
        root.parent_path() / formatted("{}{}", scratch_prefix, root.filename().string());
    std::error_code failure;
    fs::rename(root, doomed, failure);
    if (!failure) fs::remove_all(doomed, failure);
}

/// Needs the store's lock, under which any scratch folder is the leftover of a killed process.
void make_room(const fs::path& store, std::size_t kept) {
    std::vector<std::pair<fs::file_time_type, fs::path>> runtimes;
    for (const auto& entry : fs::directory_iterator(store)) {
        std::error_code failure;
        if (entry.path().filename().string().starts_with(scratch_prefix)) {
            fs::remove_all(entry.path(), failure);
        } else if (entry.is_directory(failure)) {
            const auto used = fs::last_write_time(entry.path() / use_file, failure);
            if (failure) remove_unless_used(entry.path());
            if (!failure) runtimes.emplace_back(used, entry.path());
        }
    }
    std::ranges::sort(runtimes, std::greater{});
    for (const auto& runtime : runtimes | std::views::drop(kept)) {
        remove_unless_used(runtime.second);
    }
}

bool means_full(const std::error_code& cause) {
    return cause.value() == ENOSPC || cause.value() == EDQUOT;
}

using Pieces = std::vector<Piece>;

Pieces pieces_for_start(const Part& part) {
    auto pieces = pieces_of(part.archive);
    std::erase_if(pieces, [](const Piece& piece) { return piece.when == Unpacking::on_demand; });
    return pieces;
}

void publish(const Pieces& pieces, const fs::path& root) {
    const ScratchFolder scratch(root.parent_path());
    for (const auto& piece : pieces) unpack_archive(piece.archive, scratch.path());
    const auto use = create_lock_file(scratch.path() / use_file);
    // Without this, a power cut could leave the folder's name on disk but not its contents.
    if (syncfs(use.get()) != 0 && (errno == ENOSPC || errno == EDQUOT)) throw_errno();
    // Where there are no locks, another copy may have won the race; its folder is as good.
    if (rename(scratch.path().c_str(), root.c_str()) != 0 && errno != ENOTEMPTY &&
        errno != EEXIST) {
        throw_errno();
    }
}

HeldRuntime unpack_once(const Pieces& pieces, const fs::path& root) {
    const auto store = root.parent_path();
    if (mkdir(store.c_str(), S_IRWXU) == 0) {
        chmod(store.c_str(), S_IRWXU);
    } else if (errno != EEXIST) {
        throw_errno();
    }
    const auto store_lock = create_lock_file(store / ".lock");
    const bool alone = take_lock(store_lock, LOCK_EX);
    if (auto unpacked_meanwhile = hold_runtime(root)) return std::move(*unpacked_meanwhile);
    if (alone) make_room(store, kept_runtimes - 1);
    try {
        publish(pieces, root);
    } catch (const std::system_error& failure) {
        if (!alone || !means_full(failure.code())) throw;
        make_room(store, 0); // An update must not fail for the sake of the versions before it.
        publish(pieces, root);
    }
    auto held = hold_runtime(root);
    if (!held) throw InputError("{} is incomplete; delete that folder", root.string());
    return std::move(*held);
}

std::vector<std::string> verified_identities(const fs::path& root) {
    std::error_code missing;
    if (!fs::exists(root / verified_file, missing)) return {};
    return split(read_file(root / verified_file), '\n');
}

void remember_verified(const SingleFile& file, const fs::path& root) {
    try {
        auto identities = verified_identities(root);
        identities.insert(identities.begin(), file.identity());
        identities.resize(std::min(identities.size(), remembered_files));
        write_file_atomically(root / verified_file, joined(identities, "\n"));
    } catch (const Error&) {
        return; // With a read-only or full cache, every start checks the file again.
    }
}

void require_executable(const fs::path& cache) {
    struct statvfs system{};
    if (statvfs(cache.c_str(), &system) == 0 && (system.f_flag & ST_NOEXEC) != 0) {
        throw InputError("the cache folder {} is on a file system mounted noexec; "
                         "set KERNHOST_CACHE to a folder from which programs may run",
                         cache.string());
    }
}

/// With room to spare for folders and bytecode, in round hundreds.
std::uint64_t megabytes_needed(const Pieces& pieces) {
    std::uint64_t bytes = 0;
    for (const auto& piece : pieces) bytes += unpacked_size(piece.archive);
    return ((bytes + (bytes / 8)) / 100'000'000 + 1) * 100;
}

[[noreturn]] void throw_unwritable(const Pieces& pieces, const fs::path& cache,
                                   const std::error_code& cause) {
    std::string remedy = "set KERNHOST_CACHE to a folder that you can write";
    if (means_full(cause)) {
        remedy =
            formatted("free {} MB there, or set KERNHOST_CACHE to a folder with that much room",
                      megabytes_needed(pieces));
    }
    if (cause.value() == EFBIG) remedy = "start it once with no `ulimit -f`, so that it can unpack";
    throw InputError("cannot unpack into the cache folder {}: {}; {}", cache.string(),
                     cause.message(), remedy);
}

HeldRuntime unpacked(const SingleFile& file, const Part& part, const fs::path& store) {
    const auto root = store / part.checksum;
    auto held = hold_runtime(root);
    if (held && std::ranges::count(verified_identities(root), file.identity()) > 0) {
        return std::move(*held);
    }
    part.verify();
    try {
        if (!held) held = unpack_once(pieces_for_start(part), root);
    } catch (const std::system_error& failure) {
        auto needed = pieces_for_start(file.runtime());
        if (const auto& app = file.app()) needed.push_back({.archive = app->archive});
        throw_unwritable(needed, store.parent_path(), failure.code());
    }
    remember_verified(file, root);
    return std::move(*held);
}

/// This process may be the runtime's own python3, so the files that were started lately count too.
std::unique_ptr<SingleFile> single_file_of(const fs::path& runtime) {
    std::vector paths{own_executable()};
    for (const auto& identity : verified_identities(runtime)) {
        paths.emplace_back(identity.substr(identity.find('\t') + 1));
    }
    for (const auto& path : paths) {
        try {
            auto file = std::make_unique<SingleFile>(path);
            if (file->runtime().checksum == runtime.filename()) return file;
        } catch (const Error&) {
            continue; // It is another program, or has been moved.
        }
    }
    return nullptr;
}

HeldRuntime unpacked_piece(const Piece& piece, const fs::path& origin, const fs::path& root) {
    const auto cache = root.parent_path().parent_path();
    require_executable(cache);
    try {
        return unpack_once({piece}, root);
    } catch (const std::system_error& failure) {
        throw_unwritable({piece}, cache, failure.code());
    } catch (const DamageError& damage) {
        throw InputError("{} is damaged: {}; copy or install it again", origin.string(),
                         std::string_view(damage.what()));
    }
}

} // namespace

std::optional<HeldRuntime> hold_runtime(const fs::path& root) {
    const auto path = root / use_file;
    FileDescriptor use(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!use) return std::nullopt;
    take_lock(use, LOCK_SH);
    // The runtime may have been cleared between the opening and the locking.
    struct stat locked{};
    struct stat named{};
    if (fstat(use.get(), &locked) != 0 || stat(path.c_str(), &named) != 0 ||
        locked.st_ino != named.st_ino) {
        return std::nullopt;
    }
    futimens(use.get(), nullptr);
    return HeldRuntime{root, std::move(use)};
}

HeldRuntime unpacked_runtime(const SingleFile& file, const fs::path& cache) {
    require_executable(cache);
    return unpacked(file, file.runtime(), cache / "runtimes");
}

std::optional<HeldRuntime> unpacked_app(const SingleFile& file, const fs::path& cache) {
    const auto& app = file.app();
    if (!app) return std::nullopt;
    return unpacked(file, *app, cache / "apps");
}

HeldRuntime unpacked_on_demand(const fs::path& runtime, std::string_view name,
                               const fs::path& root) {
    if (auto held = hold_runtime(root)) return std::move(*held);
    const auto installed = runtime / "lib" / formatted("{}.archive", name);
    if (std::error_code missing; fs::exists(installed, missing)) {
        const auto archive = read_file(installed);
        return unpacked_piece({.archive = archive}, installed, root);
    }
    const auto file = single_file_of(runtime);
    for (const auto& piece : file ? pieces_of(file->runtime().archive) : Pieces()) {
        if (piece.name == name && piece.when == Unpacking::on_demand) {
            return unpacked_piece(piece, "kernhost's single file", root);
        }
    }
    throw Error("{} is missing, and so is any single file that this runtime was unpacked from; "
                "put either back",
                installed.string());
}

} // namespace kernhost::payload
