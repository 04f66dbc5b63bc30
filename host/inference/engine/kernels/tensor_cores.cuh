// The instructions that feed and drive tensor cores. Each has a portable definition too, so that
// the cpu device runs the same tiling and indexing as a GPU.
#pragma once

#include "common.cuh"

namespace engine {

// How a dense layer multiplies. Sums are always floats.
enum Math {
    fused_floats,   // Without tensor cores.
    tf32_mma,       // sm_80 and later.
    half_mma_by_8,  // sm_75.
    half_mma_by_16, // sm_80 and later.
};

#ifdef __KERNHOST_CPU__

typedef char* SharedAddress;

ENGINE_INLINE SharedAddress shared_address(void* pointer) { return static_cast<char*>(pointer); }

constexpr int MOST_THREADS = 512;
static __thread unsigned char turns[MOST_THREADS];

// Shows each lane's value to its whole warp. Calls take turns with two places, so that a lane that
// runs ahead to the next call overwrites nothing that the others are still reading.
template <class Value> inline const Value* shown_to_warp(const Value& own) {
    static __thread Value places[2][MOST_THREADS];
    const unsigned first = threadIdx.x / 32 * 32;
    Value* place = places[turns[threadIdx.x] ^= 1];
    place[threadIdx.x] = own;
    __syncwarp();
    return place + first;
}

inline void load_matrix(unsigned* words, SharedAddress row) {
    const SharedAddress* rows = shown_to_warp(row);
    const int lane = threadIdx.x % 32;
    for (int i = 0; i < 4; ++i) words[i] = ((const unsigned*)rows[i * 8 + lane / 4])[lane % 4];
}

template <Math MATH>
__noinline__ void multiply_add(float* top, float* bottom, const unsigned* a, unsigned b0,
                               unsigned b1) {
    struct Operands {
        float values[6][2]; // Four words of A and two of B. A word has two halves or one float.
    } own;
    const unsigned words[6] = {a[0], a[1], a[2], a[3], b0, b1};
    for (int i = 0; i < 6; ++i) {
        own.values[i][0] =
            MATH == tf32_mma ? __uint_as_float(words[i] & ~0x1fffu) : low_half(words[i]);
        own.values[i][1] = MATH == tf32_mma ? 0.f : high_half(words[i]);
    }
    const Operands* all = shown_to_warp(own);
    const int lane = threadIdx.x % 32;
    for (int i = 0; i < 4; ++i) {
        const int row = i / 2, column = i % 2;
        float sum = 0;
        for (int k = 0; k < 16; ++k) {
            const int word = k / 8, owner = k / 2 % 4;
            sum += all[lane / 4 * 4 + owner].values[word * 2 + row][k % 2] *
                   all[(lane % 4 * 2 + column) * 4 + owner].values[4 + word][k % 2];
        }
        (row == 0 ? top : bottom)[column] += sum;
    }
}

#else

typedef unsigned SharedAddress;

ENGINE_INLINE SharedAddress shared_address(void* pointer) {
    unsigned long long address;
    asm("cvta.to.shared.u64 %0, %1;" : "=l"(address) : "l"(pointer));
    return unsigned(address);
}

// Loads 16 rows of 32 bytes as mma's first operand. Lane i gives the address of row i % 16, at its
// byte i / 16 * 16.
ENGINE_INLINE void load_matrix(unsigned* words, SharedAddress row) {
#if __CUDA_ARCH__ >= 750
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(row));
#endif
}

// Adds a 16 x 8 product to the warp's sums. A lane has two columns of the rows lane / 4 (`top`) and
// lane / 4 + 8 (`bottom`).
template <Math MATH>
ENGINE_INLINE void multiply_add(float* top, float* bottom, const unsigned* a, unsigned b0,
                                unsigned b1) {
#define ENGINE_SUMS "+f"(top[0]), "+f"(top[1]), "+f"(bottom[0]), "+f"(bottom[1])
#define ENGINE_WHOLE_MMA(shape, type)                                                              \
    asm("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 "                            \
        "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                                    \
        : ENGINE_SUMS                                                                              \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
#if __CUDA_ARCH__ >= 800
    if (MATH == half_mma_by_16) ENGINE_WHOLE_MMA("m16n8k16", "f16");
    if (MATH == tf32_mma) ENGINE_WHOLE_MMA("m16n8k8", "tf32");
#endif
#if __CUDA_ARCH__ >= 750
#pragma unroll
    for (int i = 0; i < (MATH == half_mma_by_8 ? 2 : 0); ++i) {
        asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
            "{%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
            : ENGINE_SUMS
            : "r"(a[2 * i]), "r"(a[2 * i + 1]), "r"(i == 0 ? b0 : b1));
    }
#endif
#undef ENGINE_WHOLE_MMA
#undef ENGINE_SUMS
}

#endif

// Copies 16 bytes to shared memory, or writes zeros if they are not `wanted`. They have arrived
// once `await_copies` has seen their group.
ENGINE_INLINE void start_copy(uint4* shared, int unit, const void* source, bool wanted) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(shared_address(shared) + unit * 16), "l"(source), "r"(wanted ? 16 : 0));
#else
    shared[unit] = load_if<uint4>(wanted, source);
#endif
}

ENGINE_INLINE void end_group_of_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;");
#endif
}

// Waits for all but the thread's latest groups of copies.
template <int LATEST> ENGINE_INLINE void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" : : "n"(LATEST) : "memory");
#endif
}

} // namespace engine
