#include "media/video_decoder.hpp"

#include "core/error.hpp"

namespace kernhost {

VideoDecoder::VideoDecoder(Demuxer demuxer, std::unique_ptr<Nvdec> nvdec)
    : demuxer_(std::move(demuxer)), nvdec_(std::move(nvdec)) {
    const auto& stream = demuxer_.stream();
    const auto* decoder = avcodec_find_decoder(stream.codecpar->codec_id);
    if (decoder == nullptr) {
        throw InputError("its video codec, {}, is not supported; convert it to H.264, HEVC, VP9, "
                         "MJPEG or MPEG-4",
                         std::string_view(avcodec_get_name(stream.codecpar->codec_id)));
    }
    codec_ = ffmpeg::make_codec(decoder);
    ffmpeg::check(avcodec_parameters_to_context(codec_.get(), stream.codecpar),
                  "its video header cannot be read");
    codec_->pkt_timebase = stream.time_base;
    codec_->apply_cropping = 0;
    codec_->thread_count = 0;
    if (nvdec_) nvdec_->attach(*codec_);
    ffmpeg::check(avcodec_open2(codec_.get(), decoder, nullptr), "its video cannot be decoded");
}

AVFrame* VideoDecoder::next() {
    for (;;) {
        const int status = avcodec_receive_frame(codec_.get(), frame_.get());
        note(status);
        if (status == 0) break;
        if (status == AVERROR_EOF || (status == AVERROR(EAGAIN) && draining_)) return nullptr;
        if (status == AVERROR(EAGAIN)) {
            draining_ = !demuxer_.read(*packet_);
            note(avcodec_send_packet(codec_.get(), draining_ ? nullptr : packet_.get()));
        }
    }
    if (frame_->decode_error_flags != 0) met_damage_ = true;
    demuxer_.add_cropping(*frame_);
    return frame_.get();
}

void VideoDecoder::note(int status) {
    if (nvdec_) nvdec_->vet(status, *frame_);
    if (status >= 0 || status == AVERROR(EAGAIN) || status == AVERROR_EOF) return;
    if (status == AVERROR(ENOMEM)) ffmpeg::check(status, "cannot decode a frame");
    met_damage_ = true;
}

} // namespace kernhost
