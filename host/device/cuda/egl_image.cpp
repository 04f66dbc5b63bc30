#include "device/cuda/egl_image.hpp"

#include "core/error.hpp"
#include "device/cuda/cuda_device.hpp"

namespace kernhost::cuda {
namespace {

constexpr unsigned read_only = 1;
constexpr int unsigned_bytes = 1;
constexpr std::string_view mapping = "mapping an EGL image";

} // namespace

EglImage::EglImage(const Device& device, void* image, unsigned width, unsigned height)
    : resource_(context_of(device)) {
    const auto& driver = resource_.driver();
    if (driver.cuGraphicsEGLRegisterImage == nullptr ||
        driver.cuGraphicsResourceGetMappedEglFrame == nullptr ||
        driver.cuGraphicsUnregisterResource == nullptr) {
        throw Error("the driver cannot take EGL images");
    }
    driver.check(driver.cuGraphicsEGLRegisterImage(resource_.out(), image, read_only), mapping);
    driver.check(driver.cuGraphicsResourceGetMappedEglFrame(&frame_, resource_.get(), 0, 0),
                 mapping);
    if (frame_.plane_count != 2 || frame_.sample_format != unsigned_bytes || frame_.width < width ||
        frame_.height < height) {
        throw Error("the EGL image is not NV12 of {}x{}", width, height);
    }
}

void EglImage::copy_plane(std::size_t plane, const Copy& copy, Stream& stream) const {
    auto* source = frame_.planes.at(plane);
    const Copy2DParams params{
        .source = frame_.is_pitched != 0 ? Copy2DSide{.device = reinterpret_cast<DevicePtr>(source),
                                                      .pitch = frame_.pitch}
                                         : Copy2DSide{.memory_type = array_memory, .array = source},
        .destination = {.device = copy.destination, .pitch = copy.destination_pitch},
        .row_bytes = copy.row_bytes,
        .rows = copy.rows};
    const auto& driver = resource_.driver();
    driver.check(
        driver.cuMemcpy2DAsync_v2(&params, reinterpret_cast<StreamHandle>(stream.handle())),
        "copying an EGL image");
}

} // namespace kernhost::cuda
