#include "execution/application/pushed_picture.hpp"

#include "execution/picture_copy.hpp"

#include <algorithm>

namespace kernhost {
namespace {

Image lent_image(const Context& context, const GivenPicture& given) {
    const auto& layout = given.layout;
    const ImageDescriptor where{.planes = given.planes,
                                .pitches = given.pitches,
                                .width = layout.width,
                                .height = layout.height,
                                .format = static_cast<int>(layout.format),
                                .color = static_cast<int>(layout.color)};
    return {layout, std::make_shared<LentPicture>(context.resources.device, where)};
}

} // namespace

PushedPicture::PushedPicture(Context& context, std::shared_ptr<Stream> transfers,
                             const GivenPicture& given)
    : transfers_(std::move(transfers)), image_(lent_image(context, given)), lent_(image_),
      ready_(context.device().make_event()) {
    auto& device = context.device();
    const auto producer =
        given.stream == 0 ? context.legacy_stream : device.borrow_stream(given.stream);
    producer->record(*ready_);

    const auto planes = std::span(given.planes).first(given.layout.plane_count());
    const auto is_reached = [&](DevicePtr plane) { return device.reaches(plane); };
    if (given.copy || (context.on_gpu() && !std::ranges::all_of(planes, is_reached))) {
        image_ = allocate_image(*context.resources.memory, given.layout);
        // On the host, because the driver reads pageable memory before the stream gets there.
        ready_->synchronize();
        copy_picture(transfers_, image_, *lent_);
        transfers_->synchronize();
        image_.buffer->settle();
        if (given.copy) lent_.reset();
    } else if (context.debug && !context.on_gpu()) {
        for (std::size_t plane = 0; plane < planes.size(); ++plane) {
            const auto [start, bytes] = extent_of_plane(image_, plane);
            declared_.push_back(device.pin(reinterpret_cast<void*>(start), bytes));
        }
    }
}

void PushedPicture::begin(const std::shared_ptr<Stream>& stream) {
    stream->wait(*ready_);
    image_.buffer->begin_use(stream, Access::write);
}

void PushedPicture::end(const std::shared_ptr<Stream>& stream) {
    image_.buffer->begin_use(stream, Access::write);
    if (lent_ == image_) image_.buffer->revoke();
}

void PushedPicture::give_back() {
    if (lent_ && lent_ != image_) {
        // Its work has finished, so the copy need not wait for the lane's stream.
        if (!image_.buffer->held()) image_.buffer->settle();
        copy_picture(transfers_, *lent_, image_);
        transfers_->synchronize();
    }
    lent_.reset();
    image_ = {};
    declared_.clear();
}

} // namespace kernhost
