// The parts of the C library that device code has.
#pragma once

#define offsetof(type, member) __builtin_offsetof(type, member)

typedef long clock_t;

extern "C" {
void* malloc(size_t bytes) noexcept;
void free(void* memory) noexcept;
void* memcpy(void* destination, const void* source, size_t bytes) noexcept;
void* memset(void* destination, int value, size_t bytes) noexcept;
}

inline void* operator new(size_t bytes) { return malloc(bytes); }
inline void* operator new[](size_t bytes) { return malloc(bytes); }
inline void* operator new(size_t, void* place) noexcept { return place; }
inline void operator delete(void* memory) noexcept { free(memory); }
inline void operator delete[](void* memory) noexcept { free(memory); }
inline void operator delete(void* memory, size_t) noexcept { free(memory); }
inline void operator delete[](void* memory, size_t) noexcept { free(memory); }

namespace __kernhost {

struct Time {
    long seconds;
    long nanoseconds;
};

// Under other names, which leaves the C library's own free for kernels to use.
extern void* standard_output __asm__("stdout");
int print(const char* format, __builtin_va_list arguments) __asm__("vprintf");
int flush(void* file) __asm__("fflush");
int read_clock(int clock, Time* time) __asm__("clock_gettime");

} // namespace __kernhost

// Flushed at once, so that the text is out by the time the launch ends.
inline int printf(const char* format, ...) {
    __builtin_va_list arguments;
    __builtin_va_start(arguments, format);
    const int result = __kernhost::print(format, arguments);
    __builtin_va_end(arguments);
    __kernhost::flush(__kernhost::standard_output);
    return result;
}

// Counts nanoseconds, as a 1 GHz GPU counts cycles.
inline long long clock64() {
    constexpr int monotonic = 1;
    __kernhost::Time time{};
    __kernhost::read_clock(monotonic, &time);
    return time.seconds * 1000000000LL + time.nanoseconds;
}

inline clock_t clock() { return clock64(); }
