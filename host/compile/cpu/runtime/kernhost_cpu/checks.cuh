// The debug mode: what the compiler's checks call. The device does the judging.
#pragma once

#define KERNHOST_CHECK __attribute__((used, noinline, no_sanitize_address))

namespace __kernhost {

// The device finds a worker's variables from this one. Its name also marks the module as checked.
__KERNHOST_APART __attribute__((used)) static __thread char anchor;

#ifdef __clang__
typedef void compiled_by_clang; // The back end looks for this: the two spell their options apart.
#endif

// There is no block while the module loads.
#define KERNHOST_RUNNING (block && !probing)

#define KERNHOST_ACCESS(address, bytes, writes)                                                    \
    if (KERNHOST_RUNNING) {                                                                        \
        const kernhost_abi::MemoryAccess access{address, bytes, writes,                            \
                                                __builtin_frame_address(0), &anchor};              \
        block->checks->access(block, thread_number(), &access);                                    \
    }

// Whether the compiler adds "_noabort" depends on its make and version.
#define KERNHOST_HOOK(name, parameters, bytes, writes)                                             \
    void name parameters __asm__("__asan_" #name);                                                 \
    KERNHOST_CHECK void name parameters { KERNHOST_ACCESS(address, bytes, writes) }
#define KERNHOST_HOOKS(size, parameters, bytes)                                                    \
    KERNHOST_HOOK(load##size, parameters, bytes, false)                                            \
    KERNHOST_HOOK(load##size##_noabort, parameters, bytes, false)                                  \
    KERNHOST_HOOK(store##size, parameters, bytes, true)                                            \
    KERNHOST_HOOK(store##size##_noabort, parameters, bytes, true)

KERNHOST_HOOKS(1, (void* address), 1)
KERNHOST_HOOKS(2, (void* address), 2)
KERNHOST_HOOKS(4, (void* address), 4)
KERNHOST_HOOKS(8, (void* address), 8)
KERNHOST_HOOKS(16, (void* address), 16)
KERNHOST_HOOKS(N, (void* address, size_t bytes), bytes)

void before_no_return() __asm__("__asan_handle_no_return");
KERNHOST_CHECK void before_no_return() {}

// As -fsanitize=bounds describes an array and its index.
struct TypeName {
    unsigned short kind;
    unsigned short signed_and_log_bits;
    char text[1];
};

struct Subscript {
    const char* file;
    unsigned line, column;
    const TypeName* array;
    const TypeName* index;
};

void bad_index(const Subscript*, size_t) __asm__("__ubsan_handle_out_of_bounds_abort");
KERNHOST_CHECK void bad_index(const Subscript* subscript, size_t value) {
    const unsigned form = subscript->index->signed_and_log_bits;
    const unsigned spare_bits = form / 2 < 6 ? 64 - (1U << form / 2) : 0;
    const long long index = form % 2 ? (long long)(value << spare_bits) >> spare_bits : value;
    block->checks->bad_index(block, thread_number(), index, subscript->array->text,
                             __builtin_frame_address(0));
}

// The linker sends the module's calls of these C functions here.
extern "C" {

void* __real_memmove(void*, const void*, size_t);
void* __real_memset(void*, int, size_t);

#define KERNHOST_COPY(name)                                                                        \
    KERNHOST_CHECK void* name(void* destination, const void* source, size_t bytes) {               \
        if (bytes == 0) return destination;                                                        \
        KERNHOST_ACCESS(source, bytes, false)                                                      \
        KERNHOST_ACCESS(destination, bytes, true)                                                  \
        return __real_memmove(destination, source, bytes);                                         \
    }
KERNHOST_COPY(__wrap_memcpy)
KERNHOST_COPY(__wrap_memmove)

KERNHOST_CHECK void* __wrap_memset(void* destination, int value, size_t bytes) {
    if (bytes == 0) return destination;
    KERNHOST_ACCESS(destination, bytes, true)
    return __real_memset(destination, value, bytes);
}

KERNHOST_CHECK void* __wrap_malloc(size_t bytes) {
    return KERNHOST_RUNNING ? block->checks->allocate(bytes) : nullptr;
}

KERNHOST_CHECK void __wrap_free(void* memory) {
    if (!memory || !KERNHOST_RUNNING) return;
    block->checks->release(block, thread_number(), memory, __builtin_frame_address(0));
}

} // extern "C"

} // namespace __kernhost

#undef KERNHOST_CHECK
#undef KERNHOST_RUNNING
#undef KERNHOST_ACCESS
#undef KERNHOST_HOOK
#undef KERNHOST_HOOKS
#undef KERNHOST_COPY
