#include "inference/preload.hpp"

#include "core/elf_file.hpp"
#include "core/log.hpp"

#include <dlfcn.h>

#include <algorithm>

namespace kernhost {
namespace {

/// The library is never closed, since whatever needs it is loaded later.
bool try_to_open(const fs::path& library, int flags) {
    const bool opened = dlopen(library.c_str(), flags) != nullptr;
    log::debug("{}", opened ? "loaded " + library.string() : std::string(dlerror()));
    return opened;
}

} // namespace

bool is_nvidia_library(std::string_view soname) {
    return (soname.starts_with("libcu") || soname.starts_with("libnv")) &&
           !soname.starts_with("libcuda.");
}

Preloader::Preloader(std::vector<fs::path> folders, Binding binding)
    : folders_(std::move(folders)), flags_(binding == Binding::now ? RTLD_NOW : RTLD_LAZY) {}

bool Preloader::load(const std::string& soname) {
    return load_from(folders_, soname) || try_to_open(soname, flags_);
}

void Preloader::load_needs_of(const fs::path& library) {
    if (!followed_.insert(library).second) return;
    auto folders = folders_;
    folders.insert(folders.begin(), library.parent_path());
    for (const auto& soname : needed_libraries(library)) {
        if (is_nvidia_library(soname)) load_from(folders, soname);
    }
}

bool Preloader::load_from(const std::vector<fs::path>& folders, const std::string& soname) {
    if (dlopen(soname.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr) return true;
    return std::ranges::any_of(folders, [&](const fs::path& folder) {
        std::error_code unreadable;
        if (!fs::exists(folder / soname, unreadable)) return false;
        load_needs_of(folder / soname);
        return try_to_open(folder / soname, flags_);
    });
}

} // namespace kernhost
