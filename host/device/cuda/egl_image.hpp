#pragma once

#include "device/cuda/context.hpp"

namespace kernhost::cuda {

/// An EGL image of 8-bit NV12, which CUDA can read while this lives.
class EglImage : Immovable {
public:
    /// Throws Error when the driver refuses it, or it is smaller or of another format.
    EglImage(const Device& device, void* image, unsigned width, unsigned height);

    /// Queues `copy` with the plane as its source. The stream must be idle before this is
    /// destroyed.
    void copy_plane(std::size_t plane, const Copy& copy, Stream& stream) const;

private:
    Owned<GraphicsHandle, &Driver::cuGraphicsUnregisterResource> resource_;
    EglFrame frame_;
};

} // namespace kernhost::cuda
