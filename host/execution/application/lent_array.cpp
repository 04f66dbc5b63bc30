#include "execution/application/lent_array.hpp"

#include "core/log.hpp"

#include <algorithm>

namespace kernhost {
namespace {

std::size_t bytes_spanned(const Array& array) {
    auto bytes = static_cast<std::int64_t>(array.dtype.size);
    for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
        bytes += (array.shape[axis] - 1) * array.strides[axis];
    }
    return bytes;
}

/// The driver pins memory once for the whole process, so two loans of it must share that: the
/// second would otherwise find it in reach, and lose it when the first ends.
class Pins {
public:
    static Pins& of_process() {
        static auto* const instance = new Pins;
        return *instance;
    }

    /// Points to where kernels find `start`, and keeps it pinned if it had to be.
    std::shared_ptr<void> reach(Device& device, DevicePtr start, std::size_t bytes) {
        const std::scoped_lock lock(mutex_);
        std::erase_if(pins_, [](const Pin& pin) { return pin.memory.expired(); });
        for (const auto& pin : pins_) {
            auto memory = pin.memory.lock();
            if (!memory || start < pin.start || start + bytes > pin.start + pin.bytes) continue;
            auto* inside = static_cast<std::byte*>(memory.get()) + (start - pin.start);
            return {std::move(memory), inside};
        }
        const bool overlaps = std::ranges::any_of(pins_, [&](const Pin& pin) {
            return start < pin.start + pin.bytes && pin.start < start + bytes;
        });
        auto* pointer = reinterpret_cast<void*>(start);
        if (!overlaps && device.reaches(start)) return {std::shared_ptr<void>(), pointer};
        auto memory = device.pin(pointer, bytes); // The driver refuses a partial overlap.
        pins_.push_back({start, bytes, memory});
        return memory;
    }

private:
    struct Pin {
        DevicePtr start;
        std::size_t bytes;
        std::weak_ptr<void> memory;
    };

    std::mutex mutex_;
    std::vector<Pin> pins_;
};

} // namespace

const Array& LentArray::view(Context& context) {
    if (view_.buffer) return view_;
    auto& device = context.device();
    const auto bytes = bytes_spanned(given_);
    // On the cpu device, pinning only tells the debug mode that kernels may go there.
    pinned_ = context.on_gpu() ? Pins::of_process().reach(device, given_.address, bytes)
                               : device.pin(reinterpret_cast<void*>(given_.address), bytes);
    view_ = given_;
    view_.address = reinterpret_cast<DevicePtr>(pinned_.get());
    view_.buffer = std::make_shared<Buffer>(context.resources.device, view_.address, bytes);
    return view_;
}

void LentArray::take_back() noexcept {
    if (!view_.buffer) return;
    try {
        view_.buffer->wait();
    } catch (const std::exception& error) {
        log::debug("while returning a lent array: {}", std::string_view(error.what()));
    }
    view_.buffer->revoke();
    pinned_.reset();
}

} // namespace kernhost
