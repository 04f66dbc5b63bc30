#pragma once

#include "device/cuda/driver.hpp"
#include "device/device.hpp"

namespace kernhost::cuda {

/// One GPU's primary context, which torch, CuPy and the inference runtimes share. It is never
/// released, since they may still be using it.
class Context : Immovable {
public:
    Context(const LibrarySearch& libraries, int ordinal);

    /// Makes the context current on the calling thread and returns the driver to call.
    const Driver& bind() const noexcept; // NOLINT(modernize-use-nodiscard)

    [[nodiscard]] ContextHandle handle() const { return handle_; }
    [[nodiscard]] const DeviceInfo& info() const { return info_; }

private:
    Driver driver_;
    ContextHandle handle_ = nullptr;
    DeviceInfo info_;
};

using SharedContext = std::shared_ptr<const Context>;

/// Owns a driver object. `release` is the driver function that frees it; its result is ignored,
/// because it fails after a GPU fault and while the process exits.
template <class Handle, Result (*Driver::*release)(Handle)> class Owned : Immovable {
public:
    explicit Owned(SharedContext context) : context_(std::move(context)) {}
    ~Owned() {
        if (handle_ != Handle{}) (context_->bind().*release)(handle_);
    }

    [[nodiscard]] Handle get() const { return handle_; }
    [[nodiscard]] Handle* out() { return &handle_; }
    [[nodiscard]] const Driver& driver() const { return context_->bind(); }

private:
    SharedContext context_;
    Handle handle_{};
};

} // namespace kernhost::cuda
