// What every generated kernel uses. These headers are C++14, for the oldest Jetson's compiler.
#pragma once

#ifdef __KERNHOST_CPU__
#include <cuda_fp16.h>
#endif

#define ENGINE_INLINE __device__ __forceinline__

namespace engine {

// A kernel's one parameter. A launch runs one frame for each blockIdx.y.
template <int BUFFERS> struct Memory {
    unsigned char* failed_frames;
    unsigned char* failed_step;
    char* buffers[BUFFERS];
};

// Whether a thread has stored a value that is not finite.
struct Faults {
    bool any = false;

    ENGINE_INLINE void note_half(float value) { any |= !(fabsf(value) < 65520.f); }
    ENGINE_INLINE void note_float(float value) { any |= !(fabsf(value) <= 3.402823466e38f); }

    template <class AnyMemory> ENGINE_INLINE void report(const AnyMemory& memory) const {
        if (any) memory.failed_frames[blockIdx.y] = *memory.failed_step = 1;
    }
};

// A kernel may start before the results of those that it follows have reached memory, so until this
// call it may read only constants. The host looks for the comment, as it does in
// kernhost/launch.cuh.
ENGINE_INLINE void await_inputs() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait; // kh::start_early" : : : "memory");
#endif
}

// Lets the kernels that follow this one start as far as their `await_inputs`.
ENGINE_INLINE void release_followers() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

template <class Value> ENGINE_INLINE Value load_if(bool wanted, const void* address) {
    Value value{};
    if (wanted) value = *static_cast<const Value*>(address);
    return value;
}

ENGINE_INLINE float from_half(unsigned short bits) {
#ifdef __KERNHOST_CPU__
    return __ushort_as_half(bits);
#else
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#endif
}

ENGINE_INLINE float low_half(unsigned both) { return from_half(both & 0xffff); }
ENGINE_INLINE float high_half(unsigned both) { return from_half(both >> 16); }

ENGINE_INLINE unsigned short to_half(float value) {
#ifdef __KERNHOST_CPU__
    return __half_as_ushort(__half(value));
#else
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
#endif
}

ENGINE_INLINE unsigned to_halves(float low, float high) {
#if __CUDA_ARCH__ >= 800
    unsigned both;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
    return both;
#else
    return to_half(low) | unsigned(to_half(high)) << 16;
#endif
}

// Unlike fmaxf and fminf, these do not hide a NaN.
template <class Value> ENGINE_INLINE Value larger(Value a, Value b) {
    return a > b || a != a ? a : b;
}
template <class Value> ENGINE_INLINE Value smaller(Value a, Value b) {
    return a < b || a != a ? a : b;
}
#if __CUDA_ARCH__ >= 800
ENGINE_INLINE float larger(float a, float b) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
ENGINE_INLINE float smaller(float a, float b) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#endif

ENGINE_INLINE float sigmoid(float x) { return __fdividef(1.f, 1.f + __expf(-x)); }
ENGINE_INLINE float silu(float x) { return x * sigmoid(x); }

// As accurate as a half, and about twice as fast.
ENGINE_INLINE float rough_silu(float x) {
#if __CUDA_ARCH__ >= 800
    const float half_of_x = 0.5f * x;
    float tangent;
    asm("tanh.approx.f32 %0, %1;" : "=f"(tangent) : "f"(half_of_x));
    return fmaf(half_of_x, tangent, half_of_x);
#else
    return silu(x);
#endif
}

template <class Integer> ENGINE_INLINE Integer quotient(Integer a, Integer b) {
    if (Integer(-1) < Integer(1) && b == Integer(-1)) return Integer(0ull - a); // It may overflow.
    return b == 0 ? 0 : a / b;
}

template <class Integer> ENGINE_INLINE Integer rest(Integer a, Integer b) {
    return b == 0 ? 0 : Integer(a - 1ull * quotient(a, b) * b);
}

ENGINE_INLINE int clamped(long long position, int size) {
    return position < 0 ? 0 : position < size ? int(position) : size - 1;
}

} // namespace engine
