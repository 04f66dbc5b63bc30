// Operators and functions of __half, and of __half2 lane by lane.
#pragma once

#define __KERNHOST_UNARY(name, name2, expression)                                                  \
    inline __half name(__half __h) {                                                               \
        const double __a = float(__h);                                                             \
        return expression;                                                                         \
    }                                                                                              \
    inline __half2 name2(__half2 __h) { return {name(__h.x), name(__h.y)}; }

#define __KERNHOST_BINARY(name, name2, expression)                                                 \
    inline __half name(__half __g, __half __h) {                                                   \
        const double __a = float(__g), __b = float(__h);                                           \
        return expression;                                                                         \
    }                                                                                              \
    inline __half2 name2(__half2 __g, __half2 __h) {                                               \
        return {name(__g.x, __h.x), name(__g.y, __h.y)};                                           \
    }

#define __KERNHOST_OPERATOR(name, name2, symbol)                                                   \
    __KERNHOST_BINARY(name, name2, __a symbol __b)                                                 \
    __KERNHOST_BINARY(operator symbol, operator symbol, __a symbol __b)                            \
    inline __half& operator symbol## = (__half & __a, __half __b) { return __a = __a symbol __b; } \
    inline __half2& operator symbol## = (__half2 & __a, __half2 __b) {                             \
        return __a = __a symbol __b;                                                               \
    }

// The named forms are ordered: false when either side is NaN, for "not equal" too.
#define __KERNHOST_COMPARISON(name, symbol)                                                        \
    inline bool operator symbol(__half __a, __half __b) { return float(__a) symbol float(__b); }   \
    inline bool operator symbol(__half2 __a, __half2 __b) {                                        \
        return __a.x symbol __b.x && __a.y symbol __b.y;                                           \
    }                                                                                              \
    inline bool __h##name(__half __a, __half __b) {                                                \
        return !__hisnan(__a) && !__hisnan(__b) && __a symbol __b;                                 \
    }                                                                                              \
    inline bool __h##name##u(__half __a, __half __b) {                                             \
        return __hisnan(__a) || __hisnan(__b) || __a symbol __b;                                   \
    }                                                                                              \
    inline __half2 __h##name##2(__half2 __a, __half2 __b) {                                        \
        return {__h##name(__a.x, __b.x), __h##name(__a.y, __b.y)};                                 \
    }                                                                                              \
    inline bool __hb##name##2(__half2 __a, __half2 __b) {                                          \
        return __h##name(__a.x, __b.x) && __h##name(__a.y, __b.y);                                 \
    }

inline bool __hisnan(__half __a) { return (__a.__bits & 0x7fff) > 0x7c00; }
inline int __hisinf(__half __a) { return __a.__bits == 0x7c00 ? 1 : -(__a.__bits == 0xfc00); }

__KERNHOST_OPERATOR(__hadd, __hadd2, +)
__KERNHOST_OPERATOR(__hsub, __hsub2, -)
__KERNHOST_OPERATOR(__hmul, __hmul2, *)
__KERNHOST_OPERATOR(__hdiv, __h2div, /)
__KERNHOST_BINARY(__hadd_rn, __hadd2_rn, __a + __b)
__KERNHOST_BINARY(__hsub_rn, __hsub2_rn, __a - __b)
__KERNHOST_BINARY(__hmul_rn, __hmul2_rn, (__a * __b))
__KERNHOST_BINARY(__hadd_sat, __hadd2_sat, fmin(fmax(__a + __b, 0.0), 1.0))
__KERNHOST_BINARY(__hsub_sat, __hsub2_sat, fmin(fmax(__a - __b, 0.0), 1.0))
__KERNHOST_BINARY(__hmul_sat, __hmul2_sat, fmin(fmax(__a* __b, 0.0), 1.0))
__KERNHOST_BINARY(__hmin, __hmin2, fmin(__a, __b))
__KERNHOST_BINARY(__hmax, __hmax2, fmax(__a, __b))

__KERNHOST_COMPARISON(eq, ==)
__KERNHOST_COMPARISON(ne, !=)
__KERNHOST_COMPARISON(lt, <)
__KERNHOST_COMPARISON(le, <=)
__KERNHOST_COMPARISON(gt, >)
__KERNHOST_COMPARISON(ge, >=)

__KERNHOST_UNARY(operator+, operator+, __a)
__KERNHOST_UNARY(operator-, operator-, -__a)
__KERNHOST_UNARY(__hneg, __hneg2, -__a)
__KERNHOST_UNARY(__habs, __habs2, fabs(__a))
__KERNHOST_UNARY(hsqrt, h2sqrt, sqrt(__a))
__KERNHOST_UNARY(hrsqrt, h2rsqrt, rsqrt(__a))
__KERNHOST_UNARY(hrcp, h2rcp, 1 / __a)
__KERNHOST_UNARY(hexp, h2exp, exp(__a))
__KERNHOST_UNARY(hexp2, h2exp2, exp2(__a))
__KERNHOST_UNARY(hexp10, h2exp10, exp10(__a))
__KERNHOST_UNARY(hlog, h2log, log(__a))
__KERNHOST_UNARY(hlog2, h2log2, log2(__a))
__KERNHOST_UNARY(hlog10, h2log10, log10(__a))
__KERNHOST_UNARY(hsin, h2sin, sin(__a))
__KERNHOST_UNARY(hcos, h2cos, cos(__a))
__KERNHOST_UNARY(hfloor, h2floor, floor(__a))
__KERNHOST_UNARY(hceil, h2ceil, ceil(__a))
__KERNHOST_UNARY(htrunc, h2trunc, trunc(__a))
__KERNHOST_UNARY(hrint, h2rint, rint(__a))

inline __half __hfma(__half __a, __half __b, __half __c) {
    return double(float(__a)) * float(__b) + float(__c);
}
inline __half2 __hfma2(__half2 __a, __half2 __b, __half2 __c) {
    return {__hfma(__a.x, __b.x, __c.x), __hfma(__a.y, __b.y, __c.y)};
}

inline __half atomicAdd(__half* __address, __half __value) {
    return __ushort_as_half(__kernhost::update(&__address->__bits, [__value](unsigned short __old) {
        return (__ushort_as_half(__old) + __value).__bits;
    }));
}
// As on a GPU, each half is atomic but the pair is not.
inline __half2 atomicAdd(__half2* __address, __half2 __value) {
    return {atomicAdd(&__address->x, __value.x), atomicAdd(&__address->y, __value.y)};
}

#undef __KERNHOST_UNARY
#undef __KERNHOST_BINARY
#undef __KERNHOST_OPERATOR
#undef __KERNHOST_COMPARISON
