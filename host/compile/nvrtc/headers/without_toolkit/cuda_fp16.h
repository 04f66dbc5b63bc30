// Half precision for machines without the toolkit's headers. Arithmetic goes through float, which
// has enough digits that + - * / and square roots still round exactly as native ones do.
#pragma once

extern "C++" { // The source may be wrapped in extern "C".

#define KH_INLINE __device__ __forceinline__

struct __align__(2) __half {
    __half() = default;
    KH_INLINE __half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
    KH_INLINE __half(double value) { asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(value)); }
    KH_INLINE __half(int value) : __half((float)value) {}
    KH_INLINE __half(unsigned value) : __half((float)value) {}
    KH_INLINE __half(long value) : __half((float)value) {}
    KH_INLINE __half(unsigned long value) : __half((float)value) {}
    KH_INLINE __half(long long value) : __half((float)value) {}
    KH_INLINE __half(unsigned long long value) : __half((float)value) {}

    KH_INLINE operator float() const {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }

    unsigned short bits;
};

struct __align__(4) __half2 {
    __half2() = default;
    KH_INLINE __half2(__half low, __half high) : x(low), y(high) {}

    __half x;
    __half y;
};

typedef __half half;
typedef __half2 half2;

KH_INLINE unsigned short __half_as_ushort(__half a) { return a.bits; }
KH_INLINE short __half_as_short(__half a) { return (short)a.bits; }
KH_INLINE __half __ushort_as_half(unsigned short bits) {
    __half result;
    result.bits = bits;
    return result;
}
KH_INLINE __half __short_as_half(short bits) { return __ushort_as_half((unsigned short)bits); }

#define KH_ROUNDING(mode, instruction)                                                             \
    KH_INLINE __half __float2half_##mode(float value) {                                            \
        __half result;                                                                             \
        asm(instruction " %0, %1;" : "=h"(result.bits) : "f"(value));                              \
        return result;                                                                             \
    }                                                                                              \
    KH_INLINE __half __int2half_##mode(int value) { return __float2half_##mode((float)value); }    \
    KH_INLINE int __half2int_##mode(__half a) { return __float2int_##mode(a); }
KH_ROUNDING(rn, "cvt.rn.f16.f32")
KH_ROUNDING(rz, "cvt.rz.f16.f32")
KH_ROUNDING(rd, "cvt.rm.f16.f32")
KH_ROUNDING(ru, "cvt.rp.f16.f32")

KH_INLINE __half __float2half(float value) { return value; }
KH_INLINE __half __double2half(double value) { return value; }
KH_INLINE float __half2float(__half a) { return a; }
KH_INLINE __half2 make_half2(__half low, __half high) { return {low, high}; }
KH_INLINE __half2 __halves2half2(__half low, __half high) { return {low, high}; }
KH_INLINE __half2 __half2half2(__half a) { return {a, a}; }
KH_INLINE __half2 __floats2half2_rn(float low, float high) { return {low, high}; }
KH_INLINE __half2 __float2half2_rn(float value) { return {value, value}; }
KH_INLINE __half2 __float22half2_rn(float2 value) { return {value.x, value.y}; }
KH_INLINE float2 __half22float2(__half2 a) { return make_float2(a.x, a.y); }
KH_INLINE __half __low2half(__half2 a) { return a.x; }
KH_INLINE __half __high2half(__half2 a) { return a.y; }
KH_INLINE float __low2float(__half2 a) { return a.x; }
KH_INLINE float __high2float(__half2 a) { return a.y; }

#define KH_BINARY(name, expression)                                                                \
    KH_INLINE __half name(__half a, __half b) { return expression; }
#define KH_PAIRWISE(name, single)                                                                  \
    KH_INLINE __half2 name(__half2 a, __half2 b) { return {single(a.x, b.x), single(a.y, b.y)}; }
#define KH_ARITHMETIC(symbol, single, pair)                                                        \
    KH_BINARY(single, (float)a symbol(float) b)                                                    \
    KH_BINARY(operator symbol, single(a, b))                                                       \
    KH_PAIRWISE(pair, single)                                                                      \
    KH_PAIRWISE(operator symbol, single)                                                           \
    KH_INLINE __half& operator symbol## = (__half & a, __half b) { return a = a symbol b; }        \
    KH_INLINE __half2& operator symbol## = (__half2 & a, __half2 b) { return a = a symbol b; }
KH_ARITHMETIC(+, __hadd, __hadd2)
KH_ARITHMETIC(-, __hsub, __hsub2)
KH_ARITHMETIC(*, __hmul, __hmul2)
KH_ARITHMETIC(/, __hdiv, __h2div)
KH_BINARY(__hmin, fminf(a, b))
KH_BINARY(__hmax, fmaxf(a, b))
KH_PAIRWISE(__hmin2, __hmin)
KH_PAIRWISE(__hmax2, __hmax)

KH_INLINE __half __hfma(__half a, __half b, __half c) {
#if __CUDA_ARCH__ >= 530
    asm("fma.rn.f16 %0, %1, %2, %0;" : "+h"(c.bits) : "h"(a.bits), "h"(b.bits));
    return c;
#else
    return fma((double)a, (double)b, (double)c);
#endif
}
KH_INLINE __half2 __hfma2(__half2 a, __half2 b, __half2 c) {
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}

#define KH_UNARY(single, pair, expression)                                                         \
    KH_INLINE __half single(__half a) { return expression; }                                       \
    KH_INLINE __half2 pair(__half2 a) { return {single(a.x), single(a.y)}; }
KH_UNARY(__hneg, __hneg2, -(float)a)
KH_UNARY(operator-, operator-, __hneg(a))
KH_UNARY(__habs, __habs2, fabsf(a))
KH_UNARY(hsqrt, h2sqrt, sqrtf(a))
KH_UNARY(hrsqrt, h2rsqrt, rsqrtf(a))
KH_UNARY(hrcp, h2rcp, 1.0F / (float)a)
KH_UNARY(hexp, h2exp, expf(a))
KH_UNARY(hlog, h2log, logf(a))
KH_UNARY(hsin, h2sin, sinf(a))
KH_UNARY(hcos, h2cos, cosf(a))
KH_UNARY(hfloor, h2floor, floorf(a))
KH_UNARY(hceil, h2ceil, ceilf(a))
KH_UNARY(hrint, h2rint, rintf(a))
KH_UNARY(htrunc, h2trunc, truncf(a))

// The comparison operators come from the conversion to float.
KH_INLINE bool __heq(__half a, __half b) { return a == b; }
KH_INLINE bool __hne(__half a, __half b) { return a < b || a > b; }
KH_INLINE bool __hlt(__half a, __half b) { return a < b; }
KH_INLINE bool __hle(__half a, __half b) { return a <= b; }
KH_INLINE bool __hgt(__half a, __half b) { return a > b; }
KH_INLINE bool __hge(__half a, __half b) { return a >= b; }
KH_INLINE bool __hisnan(__half a) { return (a.bits & 0x7fff) > 0x7c00; }
KH_INLINE int __hisinf(__half a) { return (a.bits == 0x7c00) - (a.bits == 0xfc00); }

#undef KH_UNARY
#undef KH_ARITHMETIC
#undef KH_PAIRWISE
#undef KH_BINARY
#undef KH_ROUNDING
#undef KH_INLINE
}
