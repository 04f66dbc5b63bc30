#include "device/cpu/memory_file.hpp"

#include "core/error.hpp"

#include <cerrno>
#include <sys/syscall.h>
#include <unistd.h>

namespace kernhost::cpu {
namespace {

constexpr unsigned memfd_close_on_exec = 1;

} // namespace

FileDescriptor memory_file(std::string_view image) {
    // glibc 2.17 has no wrapper for it.
    FileDescriptor file(
        static_cast<int>(syscall(SYS_memfd_create, "kernhost-module", memfd_close_on_exec)));
    if (!file) throw Error("cannot load a kernel module: {}", system_message(errno));
    write_all(file.get(), image, "a kernel module");
    return file;
}

} // namespace kernhost::cpu
