// The functions of <math.h>, with CUDA's additions.
#pragma once

namespace __kernhost {

// Integers and mixed arguments are computed as double. A user's own types find no match here.
template <class T> struct Promoted {};
template <> struct Promoted<double> {
    using Type = double;
};
template <class A, class B = A> using AsDouble = typename Promoted<decltype(A() * 1.0 * B())>::Type;

} // namespace __kernhost

// Each gives `name` for double and float, and `name##f`.
#define KERNHOST_UNARY_AS(name, for_double, for_float)                                             \
    inline auto name(double x) { return for_double; }                                              \
    inline auto name##f(float x) { return for_float; }                                             \
    inline auto name(float x) { return name##f(x); }                                               \
    template <class A, class D = __kernhost::AsDouble<A>> inline auto name(A x) {                  \
        return name(D(x));                                                                         \
    }

#define KERNHOST_BINARY_AS(name, for_double, for_float)                                            \
    inline double name(double x, double y) { return for_double; }                                  \
    inline float name##f(float x, float y) { return for_float; }                                   \
    inline float name(float x, float y) { return name##f(x, y); }                                  \
    template <class A, class B, class D = __kernhost::AsDouble<A, B>> inline D name(A x, B y) {    \
        return name(D(x), D(y));                                                                   \
    }

#define KERNHOST_WITH_SECOND(name, ForDouble, ForFloat)                                            \
    inline double name(double x, ForDouble y) { return __builtin_##name(x, y); }                   \
    inline float name##f(float x, ForFloat y) { return __builtin_##name##f(x, y); }                \
    inline float name(float x, ForFloat y) { return name##f(x, y); }

#define KERNHOST_UNARY(name) KERNHOST_UNARY_AS(name, __builtin_##name(x), __builtin_##name##f(x))
#define KERNHOST_BINARY(name)                                                                      \
    KERNHOST_BINARY_AS(name, __builtin_##name(x, y), __builtin_##name##f(x, y))
#define KERNHOST_DERIVED(name, expression)                                                         \
    KERNHOST_UNARY_AS(name, expression, float(name(double(x))))

// clang-format off
KERNHOST_UNARY(sqrt)  KERNHOST_UNARY(cbrt)   KERNHOST_UNARY(fabs)   KERNHOST_UNARY(logb)
KERNHOST_UNARY(exp)   KERNHOST_UNARY(exp2)   KERNHOST_UNARY(expm1)  KERNHOST_UNARY(ilogb)
KERNHOST_UNARY(log)   KERNHOST_UNARY(log2)   KERNHOST_UNARY(log10)  KERNHOST_UNARY(log1p)
KERNHOST_UNARY(sin)   KERNHOST_UNARY(cos)    KERNHOST_UNARY(tan)
KERNHOST_UNARY(asin)  KERNHOST_UNARY(acos)   KERNHOST_UNARY(atan)
KERNHOST_UNARY(sinh)  KERNHOST_UNARY(cosh)   KERNHOST_UNARY(tanh)
KERNHOST_UNARY(asinh) KERNHOST_UNARY(acosh)  KERNHOST_UNARY(atanh)
KERNHOST_UNARY(erf)   KERNHOST_UNARY(erfc)   KERNHOST_UNARY(tgamma) KERNHOST_UNARY(lgamma)
KERNHOST_UNARY(floor) KERNHOST_UNARY(ceil)   KERNHOST_UNARY(trunc)  KERNHOST_UNARY(nearbyint)
KERNHOST_UNARY(rint)  KERNHOST_UNARY(lrint)  KERNHOST_UNARY(llrint)
KERNHOST_UNARY(round) KERNHOST_UNARY(lround) KERNHOST_UNARY(llround)

KERNHOST_BINARY(pow)  KERNHOST_BINARY(atan2)    KERNHOST_BINARY(hypot)     KERNHOST_BINARY(fdim)
KERNHOST_BINARY(fmod) KERNHOST_BINARY(copysign) KERNHOST_BINARY(remainder) KERNHOST_BINARY(nextafter)

KERNHOST_WITH_SECOND(ldexp, int, int)   KERNHOST_WITH_SECOND(scalbn, int, int)
KERNHOST_WITH_SECOND(frexp, int*, int*) KERNHOST_WITH_SECOND(modf, double*, float*)

// The built-in forms would be library calls. A NaN loses to a number.
KERNHOST_BINARY_AS(fmin, x < y || y != y ? x : y, x < y || y != y ? x : y)
KERNHOST_BINARY_AS(fmax, x > y || y != y ? x : y, x > y || y != y ? x : y)

KERNHOST_DERIVED(rsqrt, 1 / sqrt(x))
KERNHOST_DERIVED(rcbrt, 1 / cbrt(x))
KERNHOST_DERIVED(exp10, pow(10.0, x))
KERNHOST_DERIVED(normcdf, erfc(-x / sqrt(2.0)) / 2)
// Reduced to within a half of zero first, so that whole and half turns come out exact.
KERNHOST_DERIVED(sinpi, sin(acos(-1.0) * (x - rint(x))) * (fmod(rint(x), 2.0) == 0 ? 1 : -1))
KERNHOST_DERIVED(cospi, sinpi(0.5 - fmod(fabs(x), 2.0)))
KERNHOST_BINARY_AS(rhypot, 1 / hypot(x, y), 1 / hypotf(x, y))

inline double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
// clang-format on
inline float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline float fma(float x, float y, float z) { return fmaf(x, y, z); }
inline double remquo(double x, double y, int* whole) { return __builtin_remquo(x, y, whole); }
inline float remquof(float x, float y, int* whole) { return __builtin_remquof(x, y, whole); }

inline double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
inline float norm3df(float x, float y, float z) { return norm3d(x, y, z); }
inline double rnorm3d(double x, double y, double z) { return 1 / norm3d(x, y, z); }
inline float rnorm3df(float x, float y, float z) { return rnorm3d(x, y, z); }
inline double nan(const char*) { return __builtin_nan(""); }
inline float nanf(const char*) { return __builtin_nan(""); }
inline float fdividef(float x, float y) { return x / y; }

#define KERNHOST_SINCOS(name, T, sine_of, cosine_of)                                               \
    inline void name(T x, T* sine, T* cosine) {                                                    \
        *sine = sine_of(x);                                                                        \
        *cosine = cosine_of(x);                                                                    \
    }

KERNHOST_SINCOS(sincos, double, sin, cos)
KERNHOST_SINCOS(sincos, float, sin, cos)
KERNHOST_SINCOS(sincosf, float, sin, cos)
KERNHOST_SINCOS(__sincosf, float, sin, cos)
KERNHOST_SINCOS(sincospi, double, sinpi, cospi)
KERNHOST_SINCOS(sincospif, float, sinpi, cospi)

#define KERNHOST_CLASSIFY(name)                                                                    \
    inline bool name(float x) { return __builtin_##name(x); }                                      \
    inline bool name(double x) { return __builtin_##name(x); }

KERNHOST_CLASSIFY(isnan)
KERNHOST_CLASSIFY(isinf)
KERNHOST_CLASSIFY(isfinite)
KERNHOST_CLASSIFY(signbit)

// The GPU's fast approximations are exact functions here.
inline float __expf(float x) { return expf(x); }
inline float __exp10f(float x) { return exp10f(x); }
inline float __logf(float x) { return logf(x); }
inline float __log2f(float x) { return log2f(x); }
inline float __log10f(float x) { return log10f(x); }
inline float __sinf(float x) { return sinf(x); }
inline float __cosf(float x) { return cosf(x); }
inline float __tanf(float x) { return tanf(x); }
inline float __powf(float x, float y) { return powf(x, y); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0.0f), 1.0f); }

inline int abs(int x) { return x < 0 ? 0u - x : x; }
inline long abs(long x) { return x < 0 ? 0ul - x : x; }
inline long long abs(long long x) { return x < 0 ? 0ull - x : x; }
inline float abs(float x) { return fabsf(x); }
inline double abs(double x) { return fabs(x); }
inline long labs(long x) { return abs(x); }
inline long long llabs(long long x) { return abs(x); }

#define KERNHOST_MIN_MAX(prefix, Result, A, B)                                                     \
    inline Result prefix##min(A x, B y) { return (Result)x < (Result)y ? x : y; }                  \
    inline Result prefix##max(A x, B y) { return (Result)x > (Result)y ? x : y; }

#define KERNHOST_INTEGER_MIN_MAX(T)                                                                \
    KERNHOST_MIN_MAX(, T, T, T)                                                                    \
    KERNHOST_MIN_MAX(, unsigned T, unsigned T, unsigned T)                                         \
    KERNHOST_MIN_MAX(, unsigned T, T, unsigned T)                                                  \
    KERNHOST_MIN_MAX(, unsigned T, unsigned T, T)

#define KERNHOST_REAL_MIN_MAX(A, B)                                                                \
    inline auto min(A x, B y) { return fmin(x, y); }                                               \
    inline auto max(A x, B y) { return fmax(x, y); }

KERNHOST_INTEGER_MIN_MAX(int)
KERNHOST_INTEGER_MIN_MAX(long)
KERNHOST_INTEGER_MIN_MAX(long long)
KERNHOST_MIN_MAX(u, unsigned, unsigned, unsigned)
KERNHOST_MIN_MAX(ll, long long, long long, long long)
KERNHOST_MIN_MAX(ull, unsigned long long, unsigned long long, unsigned long long)
KERNHOST_REAL_MIN_MAX(float, float)
KERNHOST_REAL_MIN_MAX(double, double)
KERNHOST_REAL_MIN_MAX(float, double)
KERNHOST_REAL_MIN_MAX(double, float)

#undef KERNHOST_UNARY_AS
#undef KERNHOST_BINARY_AS
#undef KERNHOST_WITH_SECOND
#undef KERNHOST_UNARY
#undef KERNHOST_BINARY
#undef KERNHOST_DERIVED
#undef KERNHOST_SINCOS
#undef KERNHOST_CLASSIFY
#undef KERNHOST_MIN_MAX
#undef KERNHOST_INTEGER_MIN_MAX
#undef KERNHOST_REAL_MIN_MAX
