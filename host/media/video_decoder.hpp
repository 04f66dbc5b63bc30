#pragma once

#include "media/decoder_choice.hpp"
#include "media/demuxer.hpp"

namespace kernhost {

/// One pass over a video file. Its errors leave the file's name to the caller.
class VideoDecoder : Immovable {
public:
    VideoDecoder(Demuxer demuxer, DecoderChoice& choice);

    /// The next frame in display order with its cropping still to be applied, or null at the end.
    /// It lasts until the next call. Steps over damaged data; throws Error when hardware fails.
    AVFrame* next();

    [[nodiscard]] bool met_damage() const {
        return decoder_->met_damage() || demuxer_.met_damage();
    }

private:
    Demuxer demuxer_;
    std::unique_ptr<Decoder> decoder_;
    ffmpeg::PacketPtr packet_ = ffmpeg::make_packet();
    bool draining_ = false;
};

} // namespace kernhost
