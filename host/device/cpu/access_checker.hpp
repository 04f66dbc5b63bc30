#pragma once

#include "device/cpu/abi/module_abi.hpp"
#include "device/cpu/checked_module.hpp"

namespace kernhost::cpu {

/// Judges the memory accesses of the blocks that one worker runs, and describes a bad one.
class AccessChecker {
public:
    /// Forgets all that it has learned. `block` is the memory of the worker's Block.
    void begin(const CheckedModule& module, const Launch& launch, MemoryRange block);

    /// `stack` is the running thread's. After false, `refuse` has been called.
    bool allows(const kernhost_abi::MemoryAccess& access, MemoryRange stack);
    /// Notes why the thread cannot go on, and the calls that led to `frame`.
    void refuse(std::string cause, const void* frame, MemoryRange stack);
    /// Call when memory has been freed.
    void forget_allocations() { recent_.clear(); }

    /// The message for the last refusal. `where` names the kernel, the block and the thread.
    [[nodiscard]] std::string report(std::string_view where) const;

private:
    struct Region {
        MemoryRange range;
        /// Null for an allocation.
        const ElfSymbol* variable = nullptr;
    };

    [[nodiscard]] std::optional<Region> nearest_region(MemoryRange wanted, DevicePtr anchor) const;
    static std::string position_of(DevicePtr address, std::optional<Region> nearest);

    const CheckedModule* module_ = nullptr;
    const Launch* launch_ = nullptr;
    MemoryRange block_;
    /// Regions that have been used, which spares most accesses the search and its lock.
    std::vector<MemoryRange> recent_;

    std::string cause_;
    std::vector<DevicePtr> returns_;
};

} // namespace kernhost::cpu
