#include "media/video_decoder.hpp"

namespace kernhost {

VideoDecoder::VideoDecoder(Demuxer demuxer, DecoderChoice& choice)
    : demuxer_(std::move(demuxer)),
      decoder_(choice.open(*demuxer_.stream().codecpar, demuxer_.stream().time_base,
                           Decoder::Aim::throughput)) {}

AVFrame* VideoDecoder::next() {
    for (;;) {
        if (auto* frame = decoder_->receive()) {
            demuxer_.add_cropping(*frame);
            return frame;
        }
        if (draining_) return nullptr;
        draining_ = !demuxer_.read(*packet_);
        decoder_->send(draining_ ? nullptr : packet_.get());
    }
}

} // namespace kernhost
