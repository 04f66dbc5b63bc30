#include "device/cpu/fiber.hpp"

#include "core/error.hpp"
#include "device/cpu/abi/module_abi.hpp"

#include <array>
#include <cerrno>
#include <new>
#include <sys/mman.h>

// swapcontext makes a system call for the signal mask, and a barrier costs a switch for every
// thread. These save only what the calling convention asks a callee to keep.

#ifdef __x86_64__
asm(R"(
    .pushsection .text
    .p2align 4
    .globl kernhost_switch_fiber, kernhost_enter_fiber
    .hidden kernhost_switch_fiber, kernhost_enter_fiber
    .type kernhost_switch_fiber, @function
    .type kernhost_enter_fiber, @function
kernhost_switch_fiber:
    pushq %rbp
    pushq %rbx
    pushq %r15
    pushq %r14
    pushq %r13
    pushq %r12
    movq %rsp, (%rdi)
    movq %rsi, %rsp
    popq %r12
    popq %r13
    popq %r14
    popq %r15
    popq %rbx
    popq %rbp
    ret
kernhost_enter_fiber:
    .cfi_startproc
    .cfi_undefined rip
    movq %r13, %rdi
    callq *%r12
    ud2
    .cfi_endproc
    .popsection
)");
#elif defined(__aarch64__)
asm(R"(
    .pushsection .text
    .p2align 4
    .globl kernhost_switch_fiber, kernhost_enter_fiber
    .hidden kernhost_switch_fiber, kernhost_enter_fiber
    .type kernhost_switch_fiber, %function
    .type kernhost_enter_fiber, %function
kernhost_switch_fiber:
    stp x19, x20, [sp, #-160]!
    stp x21, x22, [sp, #16]
    stp x23, x24, [sp, #32]
    stp x25, x26, [sp, #48]
    stp x27, x28, [sp, #64]
    stp d8, d9, [sp, #80]
    stp d10, d11, [sp, #96]
    stp d12, d13, [sp, #112]
    stp d14, d15, [sp, #128]
    stp x29, x30, [sp, #144]
    mov x2, sp
    str x2, [x0]
    mov sp, x1
    ldp x21, x22, [sp, #16]
    ldp x23, x24, [sp, #32]
    ldp x25, x26, [sp, #48]
    ldp x27, x28, [sp, #64]
    ldp d8, d9, [sp, #80]
    ldp d10, d11, [sp, #96]
    ldp d12, d13, [sp, #112]
    ldp d14, d15, [sp, #128]
    ldp x29, x30, [sp, #144]
    ldp x19, x20, [sp], #160
    ret
kernhost_enter_fiber:
    .cfi_startproc
    .cfi_undefined x30
    mov x0, x20
    blr x19
    brk #0
    .cfi_endproc
    .popsection
)");
#else
#error "the cpu device needs x86-64 or aarch64"
#endif

extern "C" void kernhost_enter_fiber();

namespace kernhost::cpu {
namespace {

#ifdef __x86_64__
constexpr std::size_t saved_words = 7;
#else
constexpr std::size_t saved_words = 20;
#endif

/// What kernhost_switch_fiber pops when it resumes a fiber for the first time.
struct FirstFrame {
    void (*entry)(void*);
    void* argument;
    std::array<void*, saved_words - 3> other_registers;
    void (*return_address)();
};

// A multiple of every page size. One guard serves all stacks: one each would use up the process's
// memory mappings on a machine with many cores.
constexpr std::size_t guard_bytes = std::size_t{64} * 1024;
constexpr std::size_t library_call_bytes = std::size_t{64} * 1024;
// An odd number of cache lines, so that the tops of the stacks fall into different cache sets.
constexpr std::size_t stagger_bytes = std::size_t{5} * 64;
constexpr std::size_t stack_bytes =
    kernhost_abi::max_local_bytes + library_call_bytes + stagger_bytes;

} // namespace

FiberStacks::FiberStacks(unsigned count)
    : count_(count), bytes_(guard_bytes + (count * stack_bytes)),
      memory_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (memory_ == MAP_FAILED) {
        throw Error("cannot reserve stacks for {} kernel threads: {}", count,
                    system_message(errno));
    }
    mprotect(memory_, guard_bytes, PROT_NONE);
    madvise(memory_, bytes_, MADV_NOHUGEPAGE);
}

FiberStacks::~FiberStacks() { munmap(memory_, bytes_); }

FiberContext FiberStacks::start(unsigned index, void (*entry)(void*), void* argument) const {
    std::byte* top = static_cast<std::byte*>(memory_) + guard_bytes + ((index + 1) * stack_bytes);
    return new (top - sizeof(FirstFrame)) FirstFrame{.entry = entry,
                                                     .argument = argument,
                                                     .other_registers = {},
                                                     .return_address = kernhost_enter_fiber};
}

MemoryRange FiberStacks::stack_of(const void* frame) const {
    const auto first = reinterpret_cast<DevicePtr>(memory_) + guard_bytes;
    const auto index = (reinterpret_cast<DevicePtr>(frame) - first) / stack_bytes;
    return {first + (index * stack_bytes), stack_bytes};
}

} // namespace kernhost::cpu
