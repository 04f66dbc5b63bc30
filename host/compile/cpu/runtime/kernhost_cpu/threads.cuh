// A thread's place in the launch, block barriers, dynamic shared memory and failure.
#pragma once

#include <module_abi.hpp>

// A worker runs one block at a time, so what is the block's is the worker's. The device never gets
// these addresses, which tells the compiler that a kernel's stores cannot change them.
__KERNHOST_APART static __thread uint3 threadIdx;
__KERNHOST_APART static __thread uint3 blockIdx;
__KERNHOST_APART static __thread dim3 blockDim;
__KERNHOST_APART static __thread dim3 gridDim;
constexpr int warpSize = kernhost_abi::warp_size;

namespace __kernhost {

using kernhost_abi::Site;

__KERNHOST_APART static __thread kernhost_abi::Block* block;

inline __attribute__((no_sanitize_address)) unsigned thread_number() {
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

[[noreturn]] inline void fail(const char* cause, Site site) {
    block->fail(block, thread_number(), cause, site);
    __builtin_unreachable();
}

inline kernhost_abi::BarrierCount barrier(bool predicate) {
    const uint3 self = threadIdx; // Other threads run meanwhile.
    const auto count = block->barrier(block, thread_number(), predicate);
    threadIdx = self;
    return count;
}

// In a function, so that only the modules that use it have it.
inline unsigned char* dynamic_shared_bytes() {
    alignas(16)
        __KERNHOST_APART static __thread unsigned char bytes[kernhost_abi::max_shared_bytes];
    return bytes;
}

// `extern __shared__ T name[]` is rewritten to a reference that this binds.
template <class Reference> inline Reference dynamic_shared() {
    return reinterpret_cast<Reference>(*dynamic_shared_bytes());
}

// Called by the checks that -fsanitize adds, where the processor would end the whole process.
#define KERNHOST_HANDLER(name, cause)                                                              \
    [[noreturn]] void name(const Site* site) __asm__("__ubsan_handle_" #name);                     \
    __attribute__((used)) void name(const Site* site) { fail(cause, *site); }
KERNHOST_HANDLER(divrem_overflow_abort, "integer division by zero")
KERNHOST_HANDLER(missing_return, "this function ended without returning a value")
#undef KERNHOST_HANDLER

} // namespace __kernhost

inline void __syncthreads() { __kernhost::barrier(false); }
inline int __syncthreads_count(int predicate) { return __kernhost::barrier(predicate).votes; }
inline int __syncthreads_or(int predicate) { return __kernhost::barrier(predicate).votes != 0; }
inline int __syncthreads_and(int predicate) { return __kernhost::barrier(!predicate).votes == 0; }

inline void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_system() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

[[noreturn]] inline void __trap(const char* file = __builtin_FILE(),
                                unsigned line = __builtin_LINE()) {
    __kernhost::fail("__trap() was called", {file, line});
}
