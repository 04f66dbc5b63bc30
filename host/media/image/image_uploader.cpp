#include "media/image/image_uploader.hpp"

#include "core/error.hpp"

namespace kernhost {

void copy_planes_into(const Image& image, const std::shared_ptr<Stream>& stream,
                      const std::function<void(std::size_t, Copy)>& queue) {
    image.buffer->begin_use(stream, Access::write);
    try {
        for (std::size_t index = 0; index < image.layout.plane_count(); ++index) {
            const auto plane = image.layout.plane(index);
            queue(index, {.destination = image.buffer->address() + plane.offset,
                          .row_bytes = plane.row_bytes(),
                          .rows = plane.height,
                          .destination_pitch = plane.pitch});
        }
    } catch (const Error&) {
        stream->synchronize(); // The first plane is still being read.
        throw;
    }
    stream->synchronize();
    image.buffer->settle();
}

ImageUploader::ImageUploader(DeviceResources resources)
    : resources_(std::move(resources)), stream_(resources_.device->make_stream()) {}

bool ImageUploader::on_cpu() const { return resources_.device->info().kind == DeviceKind::cpu; }

Image ImageUploader::host_image(const ImageLayout& layout) {
    auto image = allocate_image(on_cpu() ? *resources_.memory : *resources_.pinned, layout);
    image.buffer->wait();
    image.buffer->settle();
    return image;
}

Image ImageUploader::upload(Image stored, Orientation orientation) {
    if (orientation != Orientation{}) {
        auto upright = host_image(upright_layout(stored.layout, orientation));
        make_upright(stored, orientation, upright);
        stored = std::move(upright);
    }
    if (on_cpu() || resources_.maps_pictures) return stored;

    auto image = allocate_image(*resources_.memory, stored.layout);
    stored.buffer->begin_use(stream_, Access::read);
    image.buffer->begin_use(stream_, Access::write);
    stream_->submit(Copy{.destination = image.buffer->address(),
                         .source = stored.buffer->address(),
                         .row_bytes = stored.layout.bytes()});
    stream_->synchronize();
    stored.buffer->settle();
    image.buffer->settle();
    return image;
}

Image ImageUploader::copy(const DeviceSurface& surface, Orientation orientation) {
    if (orientation == Orientation{}) {
        auto image = allocate_image(*resources_.memory, surface.layout);
        copy_into(image, surface);
        return image;
    }
    // Turned on the host, because a source must work where there is no kernel compiler.
    auto stored = host_image(surface.layout);
    copy_into(stored, surface);
    return upload(std::move(stored), orientation);
}

void ImageUploader::copy_into(const Image& image, const DeviceSurface& surface) {
    copy_planes_into(image, stream_, [&](std::size_t plane, Copy copy) {
        copy.source = surface.planes.at(plane);
        copy.source_pitch = surface.pitches.at(plane);
        stream_->submit(copy);
    });
}

} // namespace kernhost
