#include "device/cpu/allocations.hpp"

#include "device/debug_mode.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <list>
#include <map>
#include <mutex>

namespace kernhost::cpu {
namespace {

struct Allocations {
    std::mutex mutex;
    /// They may overlap, as when another library lends two views of one array.
    std::list<MemoryRange> declared;
    std::map<void*, std::list<MemoryRange>::iterator> made_by_kernels;
};

Allocations& allocations() {
    static auto* const instance = new Allocations; // Python objects outlive static destructors.
    return *instance;
}

} // namespace

std::shared_ptr<void> declare_allocation(DevicePtr start, std::size_t bytes) {
    if (!debug_mode()) return nullptr;
    auto& all = allocations();
    std::unique_lock lock(all.mutex);
    const auto place = all.declared.insert(all.declared.begin(), {start, bytes});
    lock.unlock();
    return {&*place, [&all, place](void*) {
                const std::scoped_lock relock(all.mutex);
                all.declared.erase(place);
            }};
}

std::optional<MemoryRange> nearest_allocation(MemoryRange access) {
    auto& all = allocations();
    const std::scoped_lock lock(all.mutex);
    std::optional<MemoryRange> nearest;
    for (const auto& range : all.declared) {
        if (range.holds(access)) return range;
        if (!nearest || range.distance_to(access.start) < nearest->distance_to(access.start))
            nearest = range;
    }
    return nearest;
}

std::shared_ptr<void> allocate_apart(std::size_t bytes) {
    const auto whole = bytes + (2 * allocation_gap);
    if (whole < bytes) return nullptr;
    void* reserved = mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reserved == MAP_FAILED) return nullptr;
    std::shared_ptr<void> memory(static_cast<std::byte*>(reserved) + allocation_gap,
                                 [reserved, whole](void*) { munmap(reserved, whole); });
    return mprotect(memory.get(), bytes, PROT_READ | PROT_WRITE) == 0 ? memory : nullptr;
}

void* allocate_for_kernel(std::size_t bytes) {
    void* memory = std::malloc(bytes);
    if (memory == nullptr) return nullptr;
    auto& all = allocations();
    const std::scoped_lock lock(all.mutex);
    all.declared.push_back({reinterpret_cast<DevicePtr>(memory), bytes});
    all.made_by_kernels[memory] = std::prev(all.declared.end());
    return memory;
}

bool release_for_kernel(void* memory) {
    auto& all = allocations();
    const std::scoped_lock lock(all.mutex);
    const auto found = all.made_by_kernels.extract(memory);
    if (!found) return false;
    all.declared.erase(found.mapped());
    std::free(memory);
    return true;
}

} // namespace kernhost::cpu
