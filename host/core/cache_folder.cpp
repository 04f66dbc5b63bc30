#include "core/cache_folder.hpp"

#include "core/error.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace kernhost {
namespace {

constexpr std::string_view other_folder = "set KERNHOST_CACHE to a folder that only you can write";
constexpr std::size_t account_buffer_size = 16384;

struct Account {
    std::string name;
    fs::path home;
    gid_t group;
};

std::optional<Account> own_account() {
    passwd entry{};
    passwd* found = nullptr;
    std::vector<char> buffer(account_buffer_size);
    getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found);
    if (found == nullptr) return std::nullopt;
    return Account{entry.pw_name, entry.pw_dir, entry.pw_gid};
}

/// Many systems give each user a group of their own, and a umask that lets it write.
bool is_private_group(gid_t id) {
    const auto account = own_account();
    if (!account || account->group != id) return false;
    group entry{};
    group* found = nullptr;
    std::vector<char> buffer(account_buffer_size);
    getgrgid_r(id, &entry, buffer.data(), buffer.size(), &found);
    return found != nullptr && account->name == entry.gr_name && *entry.gr_mem == nullptr;
}

std::optional<struct stat> status_of(const fs::path& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) return std::nullopt;
    return status;
}

/// Whoever can rename an entry on the way to the folder can put their own folder in its place.
void check_ancestors(const fs::path& folder) {
    // In a user namespace the administrator appears under another number, but still owns "/".
    const auto top = status_of("/");
    const uid_t administrator = top ? top->st_uid : 0;
    fs::path ancestor;
    for (const auto& name : folder.parent_path()) {
        ancestor /= name;
        const auto status = status_of(ancestor);
        if (!status) return;
        const auto owner = status->st_uid;
        if (owner != geteuid() && owner != 0 && owner != administrator) {
            throw InputError("the cache folder {} is not safe: {} belongs to another user; {}",
                             folder.string(), ancestor.string(), other_folder);
        }
        const auto mode = status->st_mode;
        if ((mode & (S_IXGRP | S_IXOTH)) == 0) return; // Nobody else gets past this one.
        if ((mode & S_ISVTX) != 0) continue;
        if ((mode & S_IWOTH) != 0 || ((mode & S_IWGRP) != 0 && !is_private_group(status->st_gid))) {
            throw InputError("the cache folder {0} is not safe: other users can write {1}; "
                             "run `chmod go-w {1}`, or {2}",
                             folder.string(), ancestor.string(), other_folder);
        }
    }
}

void check_folder(const fs::path& folder) {
    struct stat status{};
    if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
        throw InputError("the cache folder {} is not a folder; {}", folder.string(), other_folder);
    }
    if (status.st_uid != geteuid()) {
        throw InputError("the cache folder {} is not safe: it belongs to another user; {}",
                         folder.string(), other_folder);
    }
    if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
        throw InputError("the cache folder {0} is not safe: other users can write it; "
                         "empty it and run `chmod 700 {0}`, or {1}",
                         folder.string(), other_folder);
    }
}

/// Returns an errno value, or 0 once the folder exists.
int make_private_folders(const fs::path& folder) {
    fs::path path;
    for (const auto& name : folder) {
        path /= name;
        if (status_of(path)) continue;
        if (mkdir(path.c_str(), S_IRWXU) == 0) {
            chmod(path.c_str(), S_IRWXU); // The umask may have taken away our own rights.
        } else if (errno != EEXIST) {
            return errno;
        }
    }
    return 0;
}

/// Callers get the path without links, so that the folder they use is the one that was checked.
fs::path resolved(const fs::path& path) {
    std::error_code unreadable;
    auto real = fs::weakly_canonical(fs::absolute(path), unreadable);
    if (unreadable) real = fs::absolute(path).lexically_normal();
    return real.has_filename() ? real : real.parent_path();
}

/// Returns an errno value when the folder cannot be made, and throws when it is not safe.
int prepare(const fs::path& folder) {
    check_ancestors(folder);
    if (const int failure = make_private_folders(folder); failure != 0) return failure;
    check_ancestors(folder); // Someone else may have made one of them in the meantime.
    check_folder(folder);
    return 0;
}

/// Under sudo, HOME may still be the caller's; a service's home may not exist.
bool is_own_home(const fs::path& home) {
    const auto status = status_of(home);
    return home.is_absolute() && status && status->st_uid == geteuid();
}

std::optional<fs::path> prepared_under(const fs::path& parent) {
    auto folder = resolved(parent / "kernhost");
    if (prepare(folder) != 0) return std::nullopt;
    return folder;
}

std::optional<fs::path> user_cache_folder() {
    if (const auto base = environment_variable("XDG_CACHE_HOME"); base && base->starts_with('/')) {
        if (auto folder = prepared_under(*base)) return folder;
    }
    if (const auto home = environment_variable("HOME"); home && is_own_home(*home)) {
        if (auto folder = prepared_under(fs::path(*home) / ".cache")) return folder;
    }
    if (const auto account = own_account(); account && is_own_home(account->home)) {
        return prepared_under(account->home / ".cache");
    }
    return std::nullopt;
}

fs::path required(const fs::path& folder) {
    if (const int failure = prepare(folder); failure != 0) {
        throw InputError("the cache folder {} cannot be made: {}; {}", folder.string(),
                         system_message(failure), other_folder);
    }
    return folder;
}

} // namespace

fs::path cache_folder() {
    if (const auto chosen = environment_variable("KERNHOST_CACHE")) {
        return required(resolved(*chosen));
    }
    if (auto folder = user_cache_folder()) return *folder;
    // Anyone can make a link under this name, so the name itself is not resolved.
    const auto temporary = resolved(environment_variable("TMPDIR").value_or("/tmp"));
    return required(temporary / formatted("kernhost-{}", geteuid()));
}

} // namespace kernhost
