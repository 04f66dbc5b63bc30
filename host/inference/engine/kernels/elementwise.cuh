// The plain kernel: each thread computes a few elements from whatever they depend on.
#pragma once

#include "common.cuh"

namespace engine {

template <class Layer, class Memory> ENGINE_INLINE void elementwise(const Memory& memory) {
    await_inputs();
    const unsigned item = blockIdx.x * Layer::THREADS + threadIdx.x;
    if (item >= Layer::ITEMS) return;
    Faults faults;
    Layer::compute(memory, faults, item);
    faults.report(memory);
}

} // namespace engine
