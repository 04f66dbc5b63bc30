#pragma once

#include "execution/context.hpp"
#include "media/image/image.hpp"

namespace kernhost {

/// A picture as an application describes it.
struct GivenPicture {
    ImageLayout layout;
    std::array<DevicePtr, 3> planes{};
    std::array<int, 3> pitches{};
    /// The stream whose work so far makes the pixels. 0 is the legacy default stream.
    std::uintptr_t stream = 0;
    /// The application wants its memory back at once, and unchanged.
    bool copy = false;
};

/// An application's picture for as long as the pipeline has it. Stages work on that very memory
/// if the device can reach it; if not, on an upload that is copied back at the end.
class PushedPicture : Immovable {
public:
    /// Make it on the application's thread, since it notes how far that stream has got.
    /// `transfers` is a stream for copies.
    PushedPicture(Context& context, std::shared_ptr<Stream> transfers, const GivenPicture& given);

    /// What the stages get.
    [[nodiscard]] Image image() const { return image_; }
    /// Call it before any work. It holds `stream`, and so every other, until the pixels are there.
    void begin(const std::shared_ptr<Stream>& stream);
    /// Call it after the last stage. `stream` then follows all work, and scripts' views expire.
    void end(const std::shared_ptr<Stream>& stream);
    /// Once that stream has finished. Afterwards nothing touches the application's memory.
    void give_back();

    /// Why the frame has no results, if it has none.
    std::string failure;

private:
    std::shared_ptr<Stream> transfers_;
    Image image_;
    /// Set while the stages work in place, and until an upload has been copied back.
    std::optional<Image> lent_;
    std::unique_ptr<Event> ready_;
    /// These tell the debug mode that kernels may touch the planes.
    std::vector<std::shared_ptr<void>> declared_;
};

} // namespace kernhost
