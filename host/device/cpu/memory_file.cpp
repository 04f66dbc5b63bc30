#include "device/cpu/memory_file.hpp"

#include "core/error.hpp"

#include <cerrno>
#include <sys/syscall.h>
#include <unistd.h>

namespace kernhost::cpu {
namespace {

// glibc 2.17 has neither memfd_create nor its number.
#ifdef __x86_64__
constexpr long memfd_create_call = 319;
#else
constexpr long memfd_create_call = 279;
#endif
constexpr unsigned memfd_close_on_exec = 1;

} // namespace

FileDescriptor memory_file(std::string_view image) {
    FileDescriptor file(
        static_cast<int>(syscall(memfd_create_call, "kernhost-module", memfd_close_on_exec)));
    if (!file) throw Error("cannot load a kernel module: {}", system_message(errno));
    write_all(file.get(), image, "a kernel module");
    return file;
}

} // namespace kernhost::cpu
