#pragma once

#include "core/immovable.hpp"
#include "media/image/ffmpeg.hpp"

namespace kernhost {

[[nodiscard]] bool is_interlaced(const AVFrame& frame);

/// Gives one progressive frame for each frame, with the same times and tags. An interlaced frame
/// keeps its first field, and the other is made from it and from the frames on either side, so it
/// comes out one frame late. Any other frame comes out at once, untouched.
class Deinterlacer : Immovable {
public:
    Deinterlacer();
    ~Deinterlacer();

    /// Call only after `receive` has given null, and keep `frame` until it does so again. An
    /// interlaced frame must be in host memory. Null lets out a frame that is being held back.
    void send(AVFrame* frame);
    /// Null when there is none without another `send`. It lasts until the next call.
    AVFrame* receive();

private:
    class Filter;

    /// For the present run of interlaced frames that have one size and format.
    std::unique_ptr<Filter> filter_;
    AVFrame* waiting_ = nullptr;
};

} // namespace kernhost
