#pragma once

#include "device/command.hpp"

#include <optional>

// The debug mode's list of the memory that kernels may touch. There is one for the process, as
// there is one address space.

namespace kernhost::cpu {

struct MemoryRange {
    DevicePtr start = 0;
    std::size_t bytes = 0;

    [[nodiscard]] bool holds(MemoryRange part) const {
        const auto offset = part.start - start; // Huge if it starts earlier.
        return offset <= bytes && part.bytes <= bytes - offset;
    }
    [[nodiscard]] std::size_t distance_to(DevicePtr address) const {
        if (address < start) return start - address;
        return address - start < bytes ? 0 : address - start - bytes;
    }
};

/// How far `allocate_apart` keeps other memory away, on each side.
constexpr std::size_t allocation_gap = std::size_t{16} << 20;

/// Lets kernels touch this memory while the result lives. Does nothing outside the debug mode.
[[nodiscard]] std::shared_ptr<void> declare_allocation(DevicePtr start, std::size_t bytes);

/// The declared allocation that holds all of `access`, or else the nearest. Empty if there is none.
std::optional<MemoryRange> nearest_allocation(MemoryRange access);

/// Memory in the middle of unused addresses, so that a wild index does not land in another
/// allocation. Null when the system has no more to give.
std::shared_ptr<void> allocate_apart(std::size_t bytes);

/// A kernel's malloc and free. `release` is false for memory that `allocate` did not return.
void* allocate_for_kernel(std::size_t bytes);
bool release_for_kernel(void* memory);

} // namespace kernhost::cpu
