// Arithmetic and conversions with a named rounding: _rn, _rz, _ru and _rd.
#pragma once

namespace __kernhost {

// <fenv.h>'s values.
#ifdef __x86_64__
enum Rounding { nearest = 0, down = 0x400, up = 0x800, toward_zero = 0xc00 };
#else
enum Rounding { nearest = 0, up = 0x400000, down = 0x800000, toward_zero = 0xc00000 };
#endif

int set_rounding(int mode) __asm__("fesetround");

// Volatile accesses keep the operation between the two changes of mode.
template <class T> inline T opaque(T value) {
    const volatile T copy = value;
    return copy;
}

template <class T> inline T back_to_nearest(T value) {
    const volatile T result = value;
    set_rounding(nearest);
    return result;
}

// Saturates, and treats NaN, as the GPU's conversion does. A C++ cast does neither.
template <class Integer, class Real> inline Integer saturated(Real whole) {
    constexpr int bits = 8 * sizeof(Integer);
    constexpr Integer top_bit = Integer(1ull << (bits - 1));
    constexpr Integer lowest = Integer(-1) < 0 ? top_bit : 0;
    constexpr Integer highest = Integer(~lowest);
    if (whole != whole) return sizeof(Real) == 8 || bits == 64 ? top_bit : 0;
    return whole <= Real(lowest) ? lowest : whole >= Real(highest) ? highest : Integer(whole);
}

} // namespace __kernhost

// `x` is the first parameter, and every expression depends on it. Out of line, because the compiler
// assumes rounding to nearest when it moves signs between the caller and the operation.
#define KERNHOST_DIRECTED(name, mode, Result, parameters, expression)                              \
    __noinline__ inline Result name parameters {                                                   \
        __kernhost::set_rounding(__kernhost::mode);                                                \
        x = __kernhost::opaque(x);                                                                 \
        return __kernhost::back_to_nearest<Result>(expression);                                    \
    }

#define KERNHOST_ROUNDED(name, Result, parameters, expression)                                     \
    inline Result name##_rn parameters { return expression; }                                      \
    KERNHOST_DIRECTED(name##_rz, toward_zero, Result, parameters, expression)                      \
    KERNHOST_DIRECTED(name##_ru, up, Result, parameters, expression)                               \
    KERNHOST_DIRECTED(name##_rd, down, Result, parameters, expression)

#define KERNHOST_TO_INTEGER(name, Integer, Real)                                                   \
    inline Integer name##_rn(Real x) { return __kernhost::saturated<Integer>(rint(x)); }           \
    inline Integer name##_rz(Real x) { return __kernhost::saturated<Integer>(trunc(x)); }          \
    inline Integer name##_ru(Real x) { return __kernhost::saturated<Integer>(ceil(x)); }           \
    inline Integer name##_rd(Real x) { return __kernhost::saturated<Integer>(floor(x)); }

#define KERNHOST_CONVERSIONS(Real, name, Integer)                                                  \
    KERNHOST_TO_INTEGER(__##Real##2##name, Integer, Real)                                          \
    KERNHOST_ROUNDED(__##name##2##Real, Real, (Integer x), Real(x))

#define KERNHOST_REAL(Real, letter)                                                                \
    KERNHOST_ROUNDED(__##letter##add, Real, (Real x, Real y), x + y)                               \
    KERNHOST_ROUNDED(__##letter##sub, Real, (Real x, Real y), x - y)                               \
    KERNHOST_ROUNDED(__##letter##mul, Real, (Real x, Real y), (x * y))                             \
    KERNHOST_ROUNDED(__##letter##div, Real, (Real x, Real y), x / y)                               \
    KERNHOST_ROUNDED(__##letter##rcp, Real, (Real x), 1 / x)                                       \
    KERNHOST_ROUNDED(__##letter##sqrt, Real, (Real x), sqrt(x))                                    \
    KERNHOST_CONVERSIONS(Real, int, int)                                                           \
    KERNHOST_CONVERSIONS(Real, uint, unsigned)                                                     \
    KERNHOST_CONVERSIONS(Real, ll, long long)                                                      \
    KERNHOST_CONVERSIONS(Real, ull, unsigned long long)

KERNHOST_REAL(float, f)
KERNHOST_REAL(double, d)
KERNHOST_ROUNDED(__fmaf, float, (float x, float y, float z), fmaf(x, y, z))
KERNHOST_ROUNDED(__fma, double, (double x, double y, double z), fma(x, y, z))
KERNHOST_ROUNDED(__double2float, float, (double x), float(x))

#undef KERNHOST_DIRECTED
#undef KERNHOST_ROUNDED
#undef KERNHOST_TO_INTEGER
#undef KERNHOST_CONVERSIONS
#undef KERNHOST_REAL
