// CUDA's keywords, and the types that everything else needs.
#pragma once

#define __KERNHOST_CPU__ 1
#define __CUDACC__ 1
#define __CUDA_ARCH__ 610

// In the debug mode, an access that runs off one of a worker's variables must not land in the next.
#ifdef __KERNHOST_CHECKED__
#define __KERNHOST_APART __attribute__((aligned(::kernhost_abi::shared_spacing)))
#else
#define __KERNHOST_APART
#endif

// These survive preprocessing, and are then rewritten.
#define __global__ __global__
#define __shared__ __shared__ __KERNHOST_APART
#define __launch_bounds__ __launch_bounds__

#define __host__
#define __device__
#define __managed__
#define __grid_constant__
// The host may write it, so the compiler must not fold its first value in.
#define __constant__ __attribute__((used))
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((void)0)
// A C++ compiler would carry values across a barrier, during which other threads write them.
#define __restrict__
#define __restrict

#define NULL __null

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;

namespace __kernhost {

template <class To, class From> inline To bit_cast(From from) {
    static_assert(sizeof(To) == sizeof(From), "the sizes must match");
    To to;
    __builtin_memcpy(&to, &from, sizeof to);
    return to;
}

} // namespace __kernhost
