#pragma once

#include "device/buffer.hpp"

#include <list>

namespace kernhost {

/// Recycles memory, because the driver's allocator is slow and freeing stalls the whole device.
class MemoryPool : public std::enable_shared_from_this<MemoryPool>, Immovable {
public:
    MemoryPool(std::shared_ptr<Device> device, MemoryKind kind);

    /// Uninitialised. The memory returns when the last reference goes, even with work pending:
    /// its next owner's first `begin_use` or `wait` waits for that work.
    std::shared_ptr<Buffer> allocate(std::size_t bytes);

    /// Gives idle memory back to the device.
    void release_idle() { trim(0); }

    /// How many times the device itself was asked for memory.
    [[nodiscard]] std::uint64_t device_allocations() const { return device_allocations_; }

private:
    class PooledBuffer;
    struct Block {
        std::shared_ptr<void> memory;
        std::size_t capacity = 0;
        PendingUses uses;
    };

    std::optional<Block> take_idle(std::size_t capacity);
    void give_back(Block block);
    void trim(std::size_t idle_limit);

    std::shared_ptr<Device> device_;
    MemoryKind kind_;
    std::size_t usual_idle_limit_;
    std::mutex mutex_;
    std::list<Block> idle_; // Most recently returned first.
    std::size_t idle_bytes_ = 0;
    std::atomic<std::uint64_t> device_allocations_ = 0;
};

/// A device with its pools. Cheap to copy.
struct DeviceResources {
    explicit DeviceResources(std::shared_ptr<Device> opened);

    std::shared_ptr<Device> device;
    std::shared_ptr<MemoryPool> memory;
    std::shared_ptr<MemoryPool> pinned;
    /// Pictures from the host stay in pinned memory, where kernels and outputs use them in place.
    bool maps_pictures;
};

} // namespace kernhost
