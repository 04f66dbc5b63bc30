#include "compile/nvrtc/nvrtc_builtins.hpp"

#include "compile/nvrtc/nvrtc_library.hpp"
#include "core/error.hpp"
#include "core/log.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace kernhost {
namespace {

constexpr std::string_view bare_name = "libnvrtc-builtins.so";

/// NVRTC 10 asks for the name without a version, which is not the library's soname. So a copy in
/// memory is loaded, with its soname cut short.
void load_under_bare_name(const fs::path& file) {
    auto bytes = read_file(file);
    const auto soname = bytes.find(file.filename().string() + '\0');
    if (soname != std::string::npos) bytes[soname + bare_name.size()] = '\0';
    constexpr unsigned close_on_exec = 1; // glibc 2.17 declares neither this nor memfd_create.
    const FileDescriptor copy(
        static_cast<int>(syscall(SYS_memfd_create, "nvrtc-builtins", close_on_exec)));
    if (!copy) throw Error("{}: cannot be loaded: {}", file.string(), system_message(errno));
    write_all(copy.get(), bytes, file.string());
    // The loader remembers the path; the dot keeps it apart from later users of the descriptor.
    const SharedLibrary loaded(formatted("/proc/self/fd/./{}", copy.get()));
}

} // namespace

void preload_nvrtc_builtins(const fs::path& nvrtc, int version) {
    const auto name = formatted("{}.{}", bare_name, cuda_version_text(version));
    std::error_code missing;
    for (const auto& sibling : {fs::canonical(nvrtc, missing), nvrtc}) {
        const auto file = sibling.parent_path() / name;
        if (!fs::exists(file, missing)) continue;
        log::debug("NVRTC's built-ins: {}", file.string());
        if (version < 11000) {
            load_under_bare_name(file);
        } else {
            const SharedLibrary loaded(file);
        }
        return;
    }
}

} // namespace kernhost
