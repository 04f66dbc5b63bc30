#pragma once

#include "media/image/orientation.hpp"

#include <functional>

namespace kernhost {

/// A decoder's picture in device memory, valid only until its next frame.
struct DeviceSurface {
    ImageLayout layout;
    std::array<DevicePtr, 3> planes{};
    std::array<std::size_t, 3> pitches{};
};

/// Has `queue` give `stream` each plane's copy, whose source it must fill in, and waits for them.
void copy_planes_into(const Image& image, const std::shared_ptr<Stream>& stream,
                      const std::function<void(std::size_t, Copy)>& queue);

/// Makes a source's pictures into pooled device images that are upright, complete and settled.
class ImageUploader {
public:
    explicit ImageUploader(DeviceResources resources);

    /// For the caller to fill through Buffer::host and then `upload`. It is pinned memory; on the
    /// cpu device, and where pictures are mapped, it is the final image itself.
    Image host_image(const ImageLayout& layout);
    Image upload(Image stored, Orientation orientation = {});
    /// The surface may be given back as soon as this returns.
    Image copy(const DeviceSurface& surface, Orientation orientation);

    [[nodiscard]] const std::shared_ptr<Stream>& stream() const { return stream_; }

private:
    [[nodiscard]] bool on_cpu() const;
    void copy_into(const Image& image, const DeviceSurface& surface);

    DeviceResources resources_;
    std::shared_ptr<Stream> stream_;
};

} // namespace kernhost
