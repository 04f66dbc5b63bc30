// Atomics. As on a GPU they are relaxed: __threadfence() orders them against other accesses.
#pragma once

namespace __kernhost {

template <class T, class Change> inline T update(T* address, Change change) {
    T old;
    __atomic_load(address, &old, __ATOMIC_RELAXED);
    for (T wanted = change(old); !__atomic_compare_exchange(address, &old, &wanted, true,
                                                            __ATOMIC_RELAXED, __ATOMIC_RELAXED);) {
        wanted = change(old);
    }
    return old;
}

} // namespace __kernhost

#define KERNHOST_BUILTIN(name, T, builtin)                                                         \
    inline T name(T* address, T value) { return builtin(address, value, __ATOMIC_RELAXED); }

#define KERNHOST_UPDATE(name, T, expression)                                                       \
    inline T name(T* address, T value) {                                                           \
        return __kernhost::update(address, [value](T old) -> T { return expression; });            \
    }

#define KERNHOST_CAS(T)                                                                            \
    inline T atomicCAS(T* address, T expected, T value) {                                          \
        __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED,            \
                                    __ATOMIC_RELAXED);                                             \
        return expected;                                                                           \
    }

#define KERNHOST_ORDER_AND_BITS(T)                                                                 \
    KERNHOST_UPDATE(atomicMin, T, value < old ? value : old)                                       \
    KERNHOST_UPDATE(atomicMax, T, value > old ? value : old)                                       \
    KERNHOST_BUILTIN(atomicAnd, T, __atomic_fetch_and)                                             \
    KERNHOST_BUILTIN(atomicOr, T, __atomic_fetch_or)                                               \
    KERNHOST_BUILTIN(atomicXor, T, __atomic_fetch_xor)

#define KERNHOST_INTEGER(T)                                                                        \
    KERNHOST_BUILTIN(atomicAdd, T, __atomic_fetch_add)                                             \
    KERNHOST_BUILTIN(atomicExch, T, __atomic_exchange_n)                                           \
    KERNHOST_CAS(T)                                                                                \
    KERNHOST_ORDER_AND_BITS(T)

KERNHOST_INTEGER(int)
KERNHOST_INTEGER(unsigned)
KERNHOST_INTEGER(unsigned long long)
KERNHOST_ORDER_AND_BITS(long long)
KERNHOST_CAS(unsigned short)
KERNHOST_BUILTIN(atomicSub, int, __atomic_fetch_sub)
KERNHOST_BUILTIN(atomicSub, unsigned, __atomic_fetch_sub)
KERNHOST_UPDATE(atomicInc, unsigned, old >= value ? 0 : old + 1)
KERNHOST_UPDATE(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
KERNHOST_UPDATE(atomicAdd, float, old + value)
KERNHOST_UPDATE(atomicAdd, double, old + value)
KERNHOST_UPDATE(atomicExch, float, value)

#define KERNHOST_SCOPES(name)                                                                      \
    template <class... A> inline auto name##_block(A... all) { return name(all...); }              \
    template <class... A> inline auto name##_system(A... all) { return name(all...); }

KERNHOST_SCOPES(atomicAdd)
KERNHOST_SCOPES(atomicSub)
KERNHOST_SCOPES(atomicExch)
KERNHOST_SCOPES(atomicMin)
KERNHOST_SCOPES(atomicMax)
KERNHOST_SCOPES(atomicInc)
KERNHOST_SCOPES(atomicDec)
KERNHOST_SCOPES(atomicCAS)
KERNHOST_SCOPES(atomicAnd)
KERNHOST_SCOPES(atomicOr)
KERNHOST_SCOPES(atomicXor)

#undef KERNHOST_BUILTIN
#undef KERNHOST_UPDATE
#undef KERNHOST_CAS
#undef KERNHOST_ORDER_AND_BITS
#undef KERNHOST_INTEGER
#undef KERNHOST_SCOPES
