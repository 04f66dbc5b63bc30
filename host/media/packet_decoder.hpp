#pragma once

#include "media/nvdec.hpp"

namespace kernhost {

/// Turns packets into frames. Steps over damaged data; throws Error when NVDEC fails.
class PacketDecoder : Immovable {
public:
    /// Each further thread of a software decoder holds frames back by one more.
    enum class Aim : std::uint8_t { throughput, latency };

    /// Decodes in software when `nvdec` is null.
    PacketDecoder(const AVCodecParameters& parameters, AVRational time_base, Aim aim,
                  std::unique_ptr<Nvdec> nvdec);

    /// Call only after `receive` has given null. Null says that the video has ended.
    void send(const AVPacket* packet);
    /// The next frame in display order with its cropping still to be applied, or null when there is
    /// none without another packet. It lasts until the next call.
    AVFrame* receive();

    [[nodiscard]] bool on_nvdec() const { return nvdec_ != nullptr; }
    [[nodiscard]] bool met_damage() const { return met_damage_; }
    /// For the log, as in "h264 on NVDEC".
    [[nodiscard]] std::string description() const;

private:
    void note(int status);

    // In this order, so that a surface goes before its decoder, and that before its context.
    std::unique_ptr<Nvdec> nvdec_;
    ffmpeg::CodecPtr codec_;
    ffmpeg::FramePtr frame_ = ffmpeg::make_frame();
    bool met_damage_ = false;
};

} // namespace kernhost
