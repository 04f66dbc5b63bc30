// Shuffles and votes. The device gathers the lanes; this works out what each one asks for.
#pragma once

namespace __kernhost {

using kernhost_abi::WarpOperation;

inline unsigned lane() { return thread_number() % warpSize; }

inline unsigned long long exchange(WarpOperation operation, unsigned mask, unsigned long long value,
                                   Site site, unsigned source_lane = 0) {
    const kernhost_abi::WarpRequest request{operation, mask, value, source_lane, site};
    const uint3 self = threadIdx; // Other threads run meanwhile.
    const auto answer = block->exchange(block, thread_number(), &request);
    threadIdx = self;
    return answer;
}

template <class T> inline unsigned long long widened(T value) {
    static_assert(sizeof(T) <= 8, "a warp operation takes a value of at most 64 bits");
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    return bits;
}

template <class T> inline T shuffle(unsigned mask, T value, unsigned source_lane, Site site) {
    const auto bits =
        exchange(WarpOperation::shuffle, mask, widened(value), site, source_lane % warpSize);
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

inline unsigned ballot(unsigned mask, bool predicate, Site site) {
    return exchange(WarpOperation::ballot, mask, predicate, site);
}

// A width cuts the warp into segments; a lane that would read past its own keeps its value.
inline unsigned segment_start(int width) { return lane() & ~(width - 1); }

inline unsigned unless_past_segment(unsigned source_lane, int width) {
    return source_lane < segment_start(width) + width ? source_lane : lane();
}

} // namespace __kernhost

// Default arguments are evaluated at the call, which a deadlock's message then names.
#define KERNHOST_CALLER const char *file = __builtin_FILE(), unsigned line = __builtin_LINE()

inline void __syncwarp(unsigned mask = ~0u, KERNHOST_CALLER) {
    __kernhost::exchange(__kernhost::WarpOperation::barrier, mask, 0, {file, line});
}

inline unsigned __activemask(KERNHOST_CALLER) {
    return __kernhost::exchange(__kernhost::WarpOperation::active_mask, ~0u, 0, {file, line});
}

inline unsigned __ballot_sync(unsigned mask, int predicate, KERNHOST_CALLER) {
    return __kernhost::ballot(mask, predicate, {file, line});
}

inline int __any_sync(unsigned mask, int predicate, KERNHOST_CALLER) {
    return __kernhost::ballot(mask, predicate, {file, line}) != 0;
}

inline int __all_sync(unsigned mask, int predicate, KERNHOST_CALLER) {
    return __kernhost::ballot(mask, !predicate, {file, line}) == 0;
}

inline int __uni_sync(unsigned mask, int predicate, KERNHOST_CALLER) {
    const bool any = __any_sync(mask, predicate, file, line);
    return __all_sync(mask, predicate, file, line) || !any;
}

template <class T> inline unsigned __match_any_sync(unsigned mask, T value, KERNHOST_CALLER) {
    return __kernhost::exchange(__kernhost::WarpOperation::match, mask, __kernhost::widened(value),
                                {file, line});
}

template <class T>
inline unsigned __match_all_sync(unsigned mask, T value, int* all_equal, KERNHOST_CALLER) {
    const unsigned equal = __match_any_sync(mask, value, file, line);
    *all_equal = equal == __ballot_sync(mask, 1, file, line);
    return *all_equal ? equal : 0;
}

template <class T>
inline T __shfl_sync(unsigned mask, T value, int source, int width = warpSize, KERNHOST_CALLER) {
    const unsigned source_lane = __kernhost::segment_start(width) + (source & (width - 1));
    return __kernhost::shuffle(mask, value, source_lane, {file, line});
}

template <class T>
inline T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize,
                        KERNHOST_CALLER) {
    const unsigned lane = __kernhost::lane();
    delta %= warpSize;
    const bool inside = lane >= __kernhost::segment_start(width) + delta;
    return __kernhost::shuffle(mask, value, inside ? lane - delta : lane, {file, line});
}

template <class T>
inline T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize,
                          KERNHOST_CALLER) {
    const unsigned source_lane = __kernhost::lane() + delta % warpSize;
    return __kernhost::shuffle(mask, value, __kernhost::unless_past_segment(source_lane, width),
                               {file, line});
}

template <class T>
inline T __shfl_xor_sync(unsigned mask, T value, int flipped, int width = warpSize,
                         KERNHOST_CALLER) {
    const unsigned source_lane = (__kernhost::lane() ^ flipped) % warpSize;
    return __kernhost::shuffle(mask, value, __kernhost::unless_past_segment(source_lane, width),
                               {file, line});
}

#undef KERNHOST_CALLER
