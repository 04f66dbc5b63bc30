#include "media/jetson/jetson_route.hpp"

#include "core/error.hpp"
#include "device/cuda/egl_image.hpp"
#include "media/image/frame_transfer.hpp"
#include "media/image/image_uploader.hpp"
#include "media/jetson/nvmm_api.hpp"

namespace kernhost {
namespace {

using Held = std::unique_ptr<void, std::function<void(void*)>>;

constexpr std::string_view no_egl =
    "EGL cannot map the frame (over SSH, unset a forwarded DISPLAY)";

/// The decoder reads its surfaces again for later frames, and stages may write to theirs, so each
/// is copied once, by the GPU.
class NvmmReader final : public gst::SampleReader {
public:
    NvmmReader(const gst::Api& api, const JetsonRoute& route)
        : api_(api), resources_(route.resources), stream_(route.stream) {}

    AVFrame& read(void* sample) override {
        const auto info = gst::video_info_of(api_, sample);
        check_picture_size(info.width, info.height);
        auto* buffer = api_.gst_sample_get_buffer(sample);
        gst::Mapping mapping{};
        if (api_.gst_buffer_map(buffer, &mapping, gst::map_for_reading) == 0) {
            throw Error("the NVMM buffer cannot be mapped");
        }
        const Held mapped(buffer, [&](void*) { api_.gst_buffer_unmap(buffer, &mapping); });

        resources_.device->bind_thread();
        image_ = allocate_image(*resources_.memory, {info.width, info.height, PixelFormat::nv12});
        if (mapping.size == sizeof(nvmm::Surface)) {
            copy_surface(*static_cast<nvmm::Surface*>(mapping.data));
        } else {
            copy_by_descriptor(mapping.data);
        }
        lend_image(image_, *frame_);
        return *frame_;
    }

    [[nodiscard]] std::string_view description() const override { return "NVMM"; }

private:
    void copy_surface(nvmm::Surface& surface) {
        if (surface.picture_count < 1 || surface.pictures == nullptr ||
            surface.pictures->plane_count != 2 ||
            std::cmp_less(surface.pictures->width, image_.layout.width) ||
            std::cmp_less(surface.pictures->height, image_.layout.height)) {
            throw Error("the NVMM buffer does not hold the NV12 picture that its caps promise");
        }
        const auto& picture = *surface.pictures;
        if (surface.is_cuda_memory()) {
            copy_planes_into(image_, stream_, [&](std::size_t plane, Copy copy) {
                copy.source = reinterpret_cast<DevicePtr>(picture.data + picture.offsets.at(plane));
                copy.source_pitch = picture.pitches.at(plane);
                stream_->submit(copy);
            });
            return;
        }
        const auto& api = surfaces_ ? *surfaces_ : surfaces_.emplace();
        if (api.NvBufSurfaceMapEglImage(&surface, 0) != 0) throw Error("{}", no_egl);
        const Held mapped(&surface, [&](void*) { api.NvBufSurfaceUnMapEglImage(&surface, 0); });
        copy_egl_image(picture.egl_image);
    }

    void copy_by_descriptor(void* record) {
        const auto& api = descriptors_ ? *descriptors_ : descriptors_.emplace();
        int descriptor = -1;
        if (api.ExtractFdFromNvBuffer(record, &descriptor) != 0) {
            throw Error("the NVMM buffer is of an unknown kind");
        }
        const Held mapped(api.NvEGLImageFromFd(nullptr, descriptor),
                          [&](void* egl_image) { api.NvDestroyEGLImage(nullptr, egl_image); });
        copy_egl_image(mapped.get());
    }

    void copy_egl_image(void* egl_image) {
        if (egl_image == nullptr) throw Error("{}", no_egl);
        const cuda::EglImage source(*resources_.device, egl_image,
                                    static_cast<unsigned>(image_.layout.width),
                                    static_cast<unsigned>(image_.layout.height));
        copy_planes_into(image_, stream_, [&](std::size_t plane, const Copy& copy) {
            source.copy_plane(plane, copy, *stream_);
        });
    }

    const gst::Api& api_;
    DeviceResources resources_;
    std::shared_ptr<Stream> stream_;
    std::optional<nvmm::SurfaceApi> surfaces_;
    std::optional<nvmm::DescriptorApi> descriptors_;
    Image image_;
    ffmpeg::FramePtr frame_ = ffmpeg::make_frame();
};

} // namespace

std::unique_ptr<gst::SampleReader> JetsonRoute::make_reader(const gst::Api& api) const {
    if (through_nvmm) return std::make_unique<NvmmReader>(api, *this);
    return gst::make_host_reader(api);
}

} // namespace kernhost
