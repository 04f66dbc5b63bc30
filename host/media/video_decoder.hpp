#pragma once

#include "media/demuxer.hpp"
#include "media/packet_decoder.hpp"

namespace kernhost {

/// One pass over a video file. Its errors leave the file's name to the caller.
class VideoDecoder : Immovable {
public:
    /// Decodes in software, on all cores, when `nvdec` is null.
    VideoDecoder(Demuxer demuxer, std::unique_ptr<Nvdec> nvdec);

    /// The next frame in display order with its cropping still to be applied, or null at the end.
    /// It lasts until the next call. Steps over damaged data; throws Error when NVDEC fails.
    AVFrame* next();

    [[nodiscard]] const Demuxer& demuxer() const { return demuxer_; }
    [[nodiscard]] bool met_damage() const { return decoder_.met_damage() || demuxer_.met_damage(); }

private:
    Demuxer demuxer_;
    PacketDecoder decoder_;
    ffmpeg::PacketPtr packet_ = ffmpeg::make_packet();
    bool draining_ = false;
};

} // namespace kernhost
