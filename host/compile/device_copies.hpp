#pragma once

#include "compile/compiler.hpp"
#include "device/array.hpp"
#include "device/work_queue.hpp"

namespace kernhost {

/// A contiguous array to copy. With `row_count`, a device int32, only that many rows are copied.
struct Transfer {
    Array destination;
    Array source;
    std::optional<Array> row_count;
    /// Device int32 (n, 2): first rows and lengths. Only the rows that the first `row_count` of
    /// these cover are copied, each to its own place.
    std::optional<Array> ranges;
};

/// The copies that take a kernel: strided ones, and many small ones at once.
class DeviceCopies : Immovable {
public:
    DeviceCopies(std::shared_ptr<Device> device, Compiler compiler);

    static KernelSource source();
    /// Compiles the kernels now rather than on first use.
    void prepare();

    /// The arrays have one shape and dtype, any strides, and do not overlap.
    void copy(WorkQueue& queue, const Array& destination, const Array& source);

    /// One launch for up to 16 arrays of every frame, which beats a copy engine's latency for each.
    void gather(WorkQueue& queue, std::span<const Transfer> transfers);

private:
    std::shared_ptr<Device> device_;
    Compiler compiler_;
    std::mutex mutex_;
    std::shared_ptr<const Kernel> copy_strided_;
    std::shared_ptr<const Kernel> copy_spans_;
    bool spans_start_early_ = false;
};

} // namespace kernhost
