// Reduces a long axis, with a team of threads for each result.
#pragma once

#include "common.cuh"

namespace engine {

// A value, and where along the axis it was found.
template <class Value> struct Found {
    Value value;
    int position;
};

template <class L, class Memory> ENGINE_INLINE void reduce(const Memory& memory) {
    typedef Found<typename L::Value> Partial;
    constexpr int TEAMS = L::THREADS / L::TEAM;
    // Neighbouring threads load what is adjacent in memory.
    const int member = L::ALONG_AXIS ? threadIdx.x % L::TEAM : threadIdx.x / TEAMS;
    const int team = L::ALONG_AXIS ? threadIdx.x / L::TEAM : threadIdx.x % TEAMS;
    const int wanted = blockIdx.x * TEAMS + team, result = min(wanted, L::RESULTS - 1);
    await_inputs();

    Partial own = {L::element(memory, result, member), member};
#pragma unroll 8
    for (int position = member + L::TEAM; position < L::LENGTH; position += L::TEAM) {
        own = L::combined(own, Partial{L::element(memory, result, position), position});
    }
    __shared__ Partial partials[L::THREADS];
#pragma unroll
    for (int distance = L::TEAM / 2; distance > 0; distance /= 2) {
        if (member >= distance && member < 2 * distance) partials[threadIdx.x] = own;
        __syncthreads();
        if (member < distance) {
            own = L::combined(own, partials[threadIdx.x + distance * (L::ALONG_AXIS ? 1 : TEAMS)]);
        }
    }
    if (member != 0 || wanted >= L::RESULTS) return;
    Faults faults;
    L::finish(memory, faults, result, own);
    faults.report(memory);
}

} // namespace engine
