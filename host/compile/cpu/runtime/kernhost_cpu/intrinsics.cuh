// Integer intrinsics, reinterpretation and cache-hinted loads and stores.
#pragma once

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }

inline unsigned long long __brevll(unsigned long long x) {
    x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
    x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
    x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
    return __builtin_bswap64(x);
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

inline unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
    const unsigned long long bytes = (unsigned long long)y << 32 | x;
    unsigned result = 0;
    for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
    return result;
}

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
    return ((unsigned long long)high << 32 | low) << (shift < 32 ? shift : 32) >> 32;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
    return ((unsigned long long)high << 32 | low) >> (shift < 32 ? shift : 32);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return __funnelshift_lc(low, high, shift & 31);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return __funnelshift_rc(low, high, shift & 31);
}

inline int __mul24(int x, int y) {
    return (long long)((int)((unsigned)x << 8) >> 8) * ((int)((unsigned)y << 8) >> 8);
}
inline unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
inline int __mulhi(int x, int y) { return (long long)x * y >> 32; }
inline unsigned __umulhi(unsigned x, unsigned y) { return (unsigned long long)x * y >> 32; }
inline long long __mul64hi(long long x, long long y) { return (__int128)x * y >> 64; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
    return (unsigned __int128)x * y >> 64;
}

inline int __hadd(int x, int y) { return ((long long)x + y) >> 1; }
inline int __rhadd(int x, int y) { return ((long long)x + y + 1) >> 1; }
inline unsigned __uhadd(unsigned x, unsigned y) { return ((unsigned long long)x + y) >> 1; }
inline unsigned __urhadd(unsigned x, unsigned y) { return ((unsigned long long)x + y + 1) >> 1; }
inline unsigned __sad(int x, int y, unsigned sum) {
    return sum + (x > y ? (unsigned)x - y : (unsigned)y - x);
}
inline unsigned __usad(unsigned x, unsigned y, unsigned sum) {
    return sum + (x > y ? x - y : y - x);
}

inline int __dp4a(int x, int y, int sum) {
    for (int i = 0; i < 32; i += 8) sum += (signed char)(x >> i) * (signed char)(y >> i);
    return sum;
}
inline unsigned __dp4a(unsigned x, unsigned y, unsigned sum) {
    for (int i = 0; i < 32; i += 8) sum += (x >> i & 255) * (y >> i & 255);
    return sum;
}

inline int __float_as_int(float x) { return __kernhost::bit_cast<int>(x); }
inline unsigned __float_as_uint(float x) { return __kernhost::bit_cast<unsigned>(x); }
inline float __int_as_float(int x) { return __kernhost::bit_cast<float>(x); }
inline float __uint_as_float(unsigned x) { return __kernhost::bit_cast<float>(x); }
inline long long __double_as_longlong(double x) { return __kernhost::bit_cast<long long>(x); }
inline double __longlong_as_double(long long x) { return __kernhost::bit_cast<double>(x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) {
    return __longlong_as_double((unsigned long long)high << 32 | (unsigned)low);
}

#define KERNHOST_LOAD(name)                                                                        \
    template <class T> inline T name(const T* address) { return *address; }
#define KERNHOST_STORE(name)                                                                       \
    template <class T, class Value> inline void name(T* address, Value value) { *address = value; }

KERNHOST_LOAD(__ldg)
KERNHOST_LOAD(__ldca)
KERNHOST_LOAD(__ldcg)
KERNHOST_LOAD(__ldcs)
KERNHOST_LOAD(__ldlu)
KERNHOST_STORE(__stwb)
KERNHOST_STORE(__stcg)
KERNHOST_STORE(__stcs)
KERNHOST_STORE(__stwt)

#undef KERNHOST_LOAD
#undef KERNHOST_STORE
