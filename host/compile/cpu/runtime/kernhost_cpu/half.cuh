// Half precision, computed in double and rounded once, which gives the GPU's results.
// The user's macros are defined by now, so every name here is reserved or CUDA's own.
#pragma once

namespace __kernhost {

inline unsigned short __nearest_half(double __value) {
    constexpr double __smallest_normal = 1.0 / (1 << 14), __overflow = 65520;
    if (__value != __value) return 0x7fff;
    const unsigned short __sign = __builtin_signbit(__value) ? 0x8000 : 0;
    const double __size = __builtin_fabs(__value);
    if (__size >= __overflow) return __sign | 0x7c00;
    // A double near 2^28 has steps of 2^-24, as subnormal halves do: the addition rounds for us.
    if (__size < __smallest_normal) return __sign | __double2loint(__size + (1 << 28));
    const long long __bits = __double_as_longlong(__size) - ((1023LL - 15) << 52);
    return __sign | (__bits + (1LL << 41) - 1 + (__bits >> 42 & 1)) >> 42;
}

inline float __widened_half(unsigned short __bits) {
    const unsigned __size = __bits & 0x7fff;
    if (__size > 0x7c00) return __uint_as_float(0x7fffffff);
    const float __value = __size == 0x7c00 ? __builtin_inff()
                          : __size < 0x400 ? __size / float(1 << 24)
                                           : __uint_as_float((__size << 13) + ((127 - 15) << 23));
    return __bits & 0x8000 ? -__value : __value;
}

} // namespace __kernhost

struct __half {
    unsigned short __bits;

    __half() = default;
    __half(double __value) : __bits(__kernhost::__nearest_half(__value)) {}
    operator float() const { return __kernhost::__widened_half(__bits); }
};

inline __half __ushort_as_half(unsigned short __a) {
    __half __result;
    __result.__bits = __a;
    return __result;
}
inline __half __short_as_half(short __a) { return __ushort_as_half(__a); }
inline unsigned short __half_as_ushort(__half __a) { return __a.__bits; }
inline short __half_as_short(__half __a) { return __a.__bits; }

namespace __kernhost {

inline __half __half_toward(double __value, bool __upward) {
    const __half __nearest = __value;
    const double __error = float(__nearest) - __value;
    if (!(__upward ? __error < 0 : __error > 0)) return __nearest;
    return __ushort_as_half(__nearest.__bits + (__upward == (__value > 0) ? 1 : -1));
}

} // namespace __kernhost

#define __KERNHOST_TO_HALF(name, T)                                                                \
    inline __half __##name##2half_rn(T __a) { return __a; }                                        \
    inline __half __##name##2half_rz(T __a) { return __kernhost::__half_toward(__a, __a < 0); }    \
    inline __half __##name##2half_ru(T __a) { return __kernhost::__half_toward(__a, true); }       \
    inline __half __##name##2half_rd(T __a) { return __kernhost::__half_toward(__a, false); }

#define __KERNHOST_FROM_HALF(name, T, rounded)                                                     \
    inline T name(__half __a) { return __kernhost::saturated<T>(rounded(__a)); }

#define __KERNHOST_INTEGER(name, T)                                                                \
    __KERNHOST_TO_HALF(name, T)                                                                    \
    __KERNHOST_FROM_HALF(__half2##name##_rn, T, rintf)                                             \
    __KERNHOST_FROM_HALF(__half2##name##_rz, T, truncf)                                            \
    __KERNHOST_FROM_HALF(__half2##name##_ru, T, ceilf)                                             \
    __KERNHOST_FROM_HALF(__half2##name##_rd, T, floorf)

__KERNHOST_TO_HALF(float, float)
__KERNHOST_INTEGER(short, short)
__KERNHOST_INTEGER(ushort, unsigned short)
__KERNHOST_INTEGER(int, int)
__KERNHOST_INTEGER(uint, unsigned)
__KERNHOST_INTEGER(ll, long long)
__KERNHOST_INTEGER(ull, unsigned long long)

inline __half __float2half(float __a) { return __a; }
inline __half __double2half(double __a) { return __a; }
inline float __half2float(__half __a) { return __a; }

struct alignas(4) __half2 {
    __half x, y;

    __half2() = default;
    __half2(__half __low, __half __high) : x(__low), y(__high) {}
};

inline __half2 make_half2(__half __a, __half __b) { return {__a, __b}; }
inline __half2 __halves2half2(__half __a, __half __b) { return {__a, __b}; }
inline __half2 __half2half2(__half __a) { return {__a, __a}; }
inline __half2 __float2half2_rn(float __a) { return {__a, __a}; }
inline __half2 __floats2half2_rn(float __a, float __b) { return {__a, __b}; }
inline __half2 __float22half2_rn(float2 __a) { return {__a.x, __a.y}; }
inline float2 __half22float2(__half2 __a) { return {__a.x, __a.y}; }
inline __half __low2half(__half2 __a) { return __a.x; }
inline __half __high2half(__half2 __a) { return __a.y; }
inline float __low2float(__half2 __a) { return __a.x; }
inline float __high2float(__half2 __a) { return __a.y; }
inline __half2 __low2half2(__half2 __a) { return {__a.x, __a.x}; }
inline __half2 __high2half2(__half2 __a) { return {__a.y, __a.y}; }
inline __half2 __lows2half2(__half2 __a, __half2 __b) { return {__a.x, __b.x}; }
inline __half2 __highs2half2(__half2 __a, __half2 __b) { return {__a.y, __b.y}; }
inline __half2 __lowhigh2highlow(__half2 __a) { return {__a.y, __a.x}; }

#undef __KERNHOST_TO_HALF
#undef __KERNHOST_FROM_HALF
#undef __KERNHOST_INTEGER
