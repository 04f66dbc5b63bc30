#pragma once

#include "device/work_queue.hpp"
#include "media/image/image.hpp"

namespace kernhost {

/// The rows of a plane that hold pixels, as one range of addresses.
struct PlaneExtent {
    DevicePtr start = 0;
    std::size_t bytes = 0;
};

PlaneExtent extent_of_plane(const Image& image, std::size_t plane);

/// Both have one layout, but either may be a LentPicture. It cannot be recorded.
void copy_picture(const std::shared_ptr<Stream>& stream, const Image& destination,
                  const Image& source);

} // namespace kernhost
