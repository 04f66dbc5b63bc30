// Preloaded into every emulated program. It does what binfmt_misc would, without touching the
// machine's settings: an aarch64 program that the guest starts is run by the emulator too.
// EMULATOR is the emulator's command line, as string literals.
#define _GNU_SOURCE

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// The x86-64 programs that the guest starts could not load this library.
__attribute__((constructor)) static void hide_from_children(void) { unsetenv("LD_PRELOAD"); }

static int is_aarch64_program(const char* path) {
    Elf64_Ehdr header;
    const int file = access(path, X_OK) == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) return 0;
    const ssize_t bytes = read(file, &header, sizeof header);
    close(file);
    return bytes == sizeof header && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
           header.e_machine == EM_AARCH64;
}

int execve(const char* path, char* const arguments[], char* const environment[]) {
    // qemu shows the guest its own file behind this link, but the next qemu would see itself.
    char own_file[PATH_MAX] = {0};
    if (strcmp(path, "/proc/self/exe") == 0 && readlink(path, own_file, sizeof own_file - 1) > 0)
        path = own_file;
    if (!is_aarch64_program(path)) return (int)syscall(SYS_execve, path, arguments, environment);

    const char* const start[] = {EMULATOR, "-0", arguments[0], path};
    const size_t start_count = sizeof start / sizeof *start;
    size_t count = 0;
    while (arguments[count] != NULL) ++count;
    const char* words[start_count + count];
    memcpy(words, start, sizeof start);
    memcpy(words + start_count, arguments + 1, count * sizeof *words);
    return (int)syscall(SYS_execve, words[0], words, environment);
}

int execv(const char* path, char* const arguments[]) { return execve(path, arguments, environ); }
