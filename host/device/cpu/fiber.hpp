#pragma once

#include "core/immovable.hpp"
#include "device/cpu/allocations.hpp"

#include <cstddef>

namespace kernhost::cpu {

/// A suspended flow of control: its stack pointer, under which its registers are saved.
using FiberContext = void*;

/// Suspends the caller into `save` and continues `resume`.
extern "C" void kernhost_switch_fiber(FiberContext* save, FiberContext resume);

/// Address space for many stacks. Only the pages that are touched cost memory.
class FiberStacks : Immovable {
public:
    /// Throws Error.
    explicit FiberStacks(unsigned count);
    ~FiberStacks();

    [[nodiscard]] unsigned count() const { return count_; }

    /// A context that calls `entry(argument)` on stack `index`. `entry` must never return.
    [[nodiscard]] FiberContext start(unsigned index, void (*entry)(void*), void* argument) const;
    /// The stack that `frame` is on.
    [[nodiscard]] MemoryRange stack_of(const void* frame) const;

private:
    unsigned count_;
    std::size_t bytes_;
    void* memory_;
};

} // namespace kernhost::cpu
