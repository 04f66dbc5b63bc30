// float4 and its kin, with the GPU's sizes and alignments.
#pragma once

#define KERNHOST_VECTORS(name, T)                                                                  \
    struct name##1 { T x; };                                                                       \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                             \
    struct name##3 { T x, y, z; };                                                                 \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                  \
    inline name##1 make_##name##1(T x) { return {x}; }                                             \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                     \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                             \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

KERNHOST_VECTORS(char, signed char)
KERNHOST_VECTORS(uchar, unsigned char)
KERNHOST_VECTORS(short, short)
KERNHOST_VECTORS(ushort, unsigned short)
KERNHOST_VECTORS(int, int)
KERNHOST_VECTORS(uint, unsigned int)
KERNHOST_VECTORS(long, long)
KERNHOST_VECTORS(ulong, unsigned long)
KERNHOST_VECTORS(longlong, long long)
KERNHOST_VECTORS(ulonglong, unsigned long long)
KERNHOST_VECTORS(float, float)
KERNHOST_VECTORS(double, double)

#undef KERNHOST_VECTORS

struct dim3 {
    unsigned x, y, z;

    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
    constexpr operator uint3() const { return {x, y, z}; }
};
