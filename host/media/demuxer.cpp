#include "media/demuxer.hpp"

#include "core/error.hpp"

extern "C" {
#include <libavutil/intreadwrite.h>
}

#include <algorithm>
#include <cmath>
#include <cstring>

namespace kernhost {

Demuxer::Demuxer(const fs::path& file) {
    ffmpeg::route_log();
    std::error_code ignored;
    if (fs::is_regular_file(file, ignored) && fs::is_empty(file, ignored)) {
        throw InputError("the file is empty");
    }

    // The prefix keeps a colon in the name from being taken for a protocol.
    AVFormatContext* opened = nullptr;
    const int status =
        avformat_open_input(&opened, ("file:" + file.string()).c_str(), nullptr, nullptr);
    context_.reset(opened);
    if (status == AVERROR_INVALIDDATA || status == AVERROR_EOF) {
        throw InputError("not a video or picture of a known kind, or cut short before its index");
    }
    ffmpeg::check(status, "cannot be opened");
    ffmpeg::check(avformat_find_stream_info(opened, nullptr), "its streams cannot be read");

    const int index = av_find_best_stream(opened, AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0);
    if (index < 0 || (opened->streams[index]->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0) {
        throw InputError("the file has no video in it");
    }
    stream_ = opened->streams[index];
}

double Demuxer::frame_rate() const {
    for (const auto rate :
         {av_guess_frame_rate(context_.get(), stream_, nullptr), stream_->avg_frame_rate}) {
        // A higher one is the container's clock, not a frame rate.
        if (rate.num > 0 && rate.den > 0 && av_q2d(rate) < 1000) return av_q2d(rate);
    }
    return 25;
}

std::optional<double> Demuxer::declared_seconds() const {
    if (context_->duration <= 0 ||
        context_->duration_estimation_method != AVFMT_DURATION_FROM_STREAM) {
        return std::nullopt;
    }
    return static_cast<double>(context_->duration) / AV_TIME_BASE;
}

std::optional<std::int64_t> Demuxer::frame_count() const {
    if (stream_->nb_frames > 0) return stream_->nb_frames;
    if (context_->duration <= 0) return std::nullopt;
    return std::llround(static_cast<double>(context_->duration) / AV_TIME_BASE * frame_rate());
}

std::span<const std::uint8_t> Demuxer::side_data(AVPacketSideDataType type) const {
    const auto& codec = *stream_->codecpar;
    const auto* found =
        av_packet_side_data_get(codec.coded_side_data, codec.nb_coded_side_data, type);
    if (found == nullptr) return {};
    return {found->data, found->size};
}

Orientation Demuxer::orientation() const {
    std::array<std::int32_t, 9> matrix{};
    const auto bytes = side_data(AV_PKT_DATA_DISPLAYMATRIX);
    if (bytes.size() < sizeof(matrix)) return {};
    std::memcpy(matrix.data(), bytes.data(), sizeof(matrix));
    return matrix_orientation(matrix);
}

void Demuxer::add_cropping(AVFrame& frame) const {
    const auto bytes = side_data(AV_PKT_DATA_FRAME_CROPPING);
    if (bytes.size() < 16) return;
    const std::size_t top = frame.crop_top + AV_RL32(bytes.data());
    const std::size_t bottom = frame.crop_bottom + AV_RL32(&bytes[4]);
    const std::size_t left = frame.crop_left + AV_RL32(&bytes[8]);
    const std::size_t right = frame.crop_right + AV_RL32(&bytes[12]);
    if (std::cmp_greater_equal(top + bottom, frame.height)) return;
    if (std::cmp_greater_equal(left + right, frame.width)) return;
    frame.crop_top = top;
    frame.crop_bottom = bottom;
    frame.crop_left = left;
    frame.crop_right = right;
}

bool Demuxer::read(AVPacket& packet) {
    for (;;) {
        av_packet_unref(&packet);
        const int status = av_read_frame(context_.get(), &packet);
        if (status < 0) {
            if (const auto* file = context_->pb; file != nullptr && file->error != AVERROR_EOF) {
                ffmpeg::check(file->error, "cannot be read");
            }
            // Some containers end in silence when cut, so their length is checked too.
            const double slack = 0.1 + (2 / frame_rate());
            const bool ended_early = seconds_read_ + slack < declared_seconds().value_or(0);
            met_damage_ = met_damage_ || status != AVERROR_EOF || ended_early;
            return false;
        }
        if (const auto start = std::max(packet.pts, packet.dts); start != AV_NOPTS_VALUE) {
            const double tick = av_q2d(context_->streams[packet.stream_index]->time_base);
            const double end = static_cast<double>(start) + static_cast<double>(packet.duration);
            seconds_read_ = std::max(seconds_read_, end * tick);
        }
        if (packet.stream_index != stream_->index) continue;
        if ((packet.flags & AV_PKT_FLAG_CORRUPT) != 0) met_damage_ = true;
        // An empty packet would tell the decoder that the video has ended.
        if (packet.size > 0) return true;
    }
}

} // namespace kernhost
