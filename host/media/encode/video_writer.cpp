#include "media/encode/video_writer.hpp"

#include "core/error.hpp"
#include "core/hash.hpp"
#include "media/encode/h264_encoder.hpp"
#include "media/image/frame_transfer.hpp"
#include "media/image/pixel_aspect.hpp"

extern "C" {
#include <libavformat/avformat.h>
#include <libavutil/opt.h>
}

#include <algorithm>
#include <cmath>

namespace kernhost {
namespace {

constexpr std::chrono::seconds server_timeout{4};
constexpr std::string_view unwritable = "cannot be written";
constexpr std::string_view unencodable = "cannot encode a frame";

/// Both are limited-range 4:2:0 of even sizes.
void centre_on_black(const AVFrame& picture, AVFrame& canvas) {
    const int left = (canvas.width - picture.width) / 4 * 2;
    const int top = (canvas.height - picture.height) / 4 * 2;
    for (int plane = 0; plane < 3; ++plane) {
        const int shift = plane == 0 ? 0 : 1;
        const std::ptrdiff_t pitch = canvas.linesize[plane];
        std::fill_n(canvas.data[plane], pitch * (canvas.height >> shift), plane == 0 ? 16 : 128);
        auto* corner = canvas.data[plane] + ((top >> shift) * pitch) + (left >> shift);
        for (std::ptrdiff_t y = 0; y < picture.height >> shift; ++y) {
            std::copy_n(picture.data[plane] + (y * picture.linesize[plane]), picture.width >> shift,
                        corner + (y * pitch));
        }
    }
}

} // namespace

void VideoWriter::CloseMuxer::operator()(AVFormatContext* muxer) const {
    // Only its trailer makes the RTSP muxer close its socket. Nothing is waited for.
    if (muxer->opaque != nullptr) {
        static_cast<VideoWriter*>(muxer->opaque)->deadline_ = {};
        av_write_trailer(muxer);
    }
    avformat_free_context(muxer);
}

template <class Call> void VideoWriter::send(const Call& call) {
    deadline_ = std::chrono::steady_clock::now() + server_timeout;
    const int status = call();
    // The RTSP muxer ignores a write that was interrupted.
    ffmpeg::check(timed_out_ ? AVERROR(ETIMEDOUT) : status, unwritable);
}

VideoWriter::VideoWriter(const fs::path& file, double frame_rate, bool live)
    : name_(file), is_file_(true), mark_{.live = live}, frame_rate_(frame_rate),
      clock_(h264_clock_rate, frame_rate) {}

VideoWriter::VideoWriter(const fs::path& file, double frame_rate, const Mp4Contents& earlier)
    : VideoWriter(file, frame_rate) {
    earlier_ = earlier;
    mark_ = earlier.mark;
    if (earlier.fragments > 0) clock_.next(std::round(mark_.first_time * h264_clock_rate));
}

VideoWriter::VideoWriter(VideoServer server, double frame_rate)
    : url_(std::move(server.url)), name_(std::move(server.name)), frame_rate_(frame_rate),
      clock_(h264_clock_rate, frame_rate) {}

void VideoWriter::write(const Image& image, double time, std::int64_t index) {
    try {
        export_image(image, *frame_);
        if (!muxer_ && !earlier_) {
            mark_.next_frame = index;
            mark_.first_time = time;
            mark_.shape = h264_shape_for(*frame_);
        }
        if (!muxer_) open();
        unwritten_.push_back(index);
        auto& frame = fitted_frame();
        frame.pts = std::llround(clock_.next(std::round(time * h264_clock_rate)) * h264_clock_rate);
        encode(&frame);
    } catch (const Error& error) {
        throw Error("{}: {}", name_, std::string_view(error.what()));
    }
}

void VideoWriter::finish() {
    if (!muxer_) return;
    try {
        encode(nullptr);
        if (file_) {
            send([&] { return av_write_frame(muxer_.get(), nullptr); });
            write_fragment();
        }
        muxer_->opaque = nullptr;
        send([&] { return av_write_trailer(muxer_.get()); });
        if (file_) file_->write_trailer();
        muxer_.reset();
        file_.reset();
    } catch (const Error& error) {
        muxer_.reset();
        throw Error("{}: {}", name_, std::string_view(error.what()));
    }
}

void VideoWriter::open() {
    shape_ = mark_.shape;
    codec_ = open_h264_encoder(shape_, frame_rate_);
    const auto encoding = content_hash({reinterpret_cast<const char*>(codec_->extradata),
                                        static_cast<std::size_t>(codec_->extradata_size)});
    if (earlier_ && encoding != mark_.encoding) {
        throw Error(
            "cannot be added to, since another encoder began it; set KERNHOST_ENCODER as it "
            "was, or run again without --resume");
    }
    mark_.encoding = encoding;

    AVFormatContext* made = nullptr;
    ffmpeg::check(
        avformat_alloc_output_context2(&made, nullptr, is_file_ ? "mp4" : "rtsp", url_.c_str()),
        unwritable);
    std::unique_ptr<AVFormatContext, CloseMuxer> muxer(made);
    auto* stream = avformat_new_stream(made, nullptr);
    ffmpeg::check_allocated(stream);
    ffmpeg::check(avcodec_parameters_from_context(stream->codecpar, codec_.get()), unwritable);
    stream->time_base = codec_->time_base;
    stream->avg_frame_rate = codec_->framerate;
    stream->sample_aspect_ratio = codec_->sample_aspect_ratio;

    if (is_file_) {
        open_file(*muxer);
    } else {
        connect(*muxer);
    }
    muxer_ = std::move(muxer);
}

void VideoWriter::open_file(AVFormatContext& muxer) {
    const auto set = [&](const char* option, const std::string& value) {
        ffmpeg::check(av_opt_set(muxer.priv_data, option, value.c_str(), 0), unwritable);
    };
    muxer.flush_packets = 1;
    set("movflags", "frag_keyframe+empty_moov+default_base_moof");
    set("frag_duration", std::to_string(AV_TIME_BASE));
    if (earlier_) {
        // Times must not start from 0 again. The trailer, an index, would lack the earlier part.
        set("movflags", "+frag_discont+skip_trailer");
        set("use_editlist", "0");
        set("fragment_index", std::to_string(earlier_->fragments + 1));
        muxer.avoid_negative_ts = AVFMT_AVOID_NEG_TS_MAKE_NON_NEGATIVE;
    }
    muxer.pb = file_.emplace(name_, earlier_).io();
    ffmpeg::check(avformat_write_header(&muxer, nullptr), unwritable);
    file_->write_header(mark_);
}

void VideoWriter::connect(AVFormatContext& muxer) {
    muxer.interrupt_callback.opaque = this;
    muxer.interrupt_callback.callback = [](void* opaque) {
        auto& self = *static_cast<VideoWriter*>(opaque);
        self.timed_out_ = self.timed_out_ || std::chrono::steady_clock::now() > self.deadline_;
        return self.timed_out_ ? 1 : 0;
    };
    ffmpeg::check(av_opt_set(muxer.priv_data, "rtsp_transport", "tcp", 0), unwritable);
    send([&] {
        const int status = avformat_write_header(&muxer, nullptr);
        if (status >= 0) muxer.opaque = this; // Tells CloseMuxer that it is connected.
        return status;
    });
}

AVFrame& VideoWriter::fitted_frame() {
    // An odd last row or column is dropped, since scaling it in would blur the whole picture.
    auto source = ffmpeg::make_frame();
    ffmpeg::check(av_frame_ref(source.get(), frame_.get()), unencodable);
    source->width = std::max(1, source->width / 2 * 2);
    source->height = std::max(1, source->height / 2 * 2);

    // Its pixels may have another shape than the first frame's.
    const double width =
        source->width * static_cast<double>(pixel_aspect_of(*source) / shape_.pixel_aspect);
    const double scale =
        std::min(shape_.width / width, static_cast<double>(shape_.height) / source->height);
    const auto scaled = [&](double side) {
        return 2 * std::max(1, static_cast<int>(std::lround(side * scale / 2)));
    };
    auto inner = shape_;
    inner.width = scaled(width);
    inner.height = scaled(source->height);
    auto& picture = converter_.convert(*source, inner);
    if (inner == shape_) return picture;

    ffmpeg::reserve_pixels(*canvas_, shape_.width, shape_.height, shape_.format);
    centre_on_black(picture, *canvas_);
    return *canvas_;
}

void VideoWriter::encode(const AVFrame* frame) {
    ffmpeg::check(avcodec_send_frame(codec_.get(), frame), unencodable);
    for (;;) {
        const int status = avcodec_receive_packet(codec_.get(), packet_.get());
        if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return;
        ffmpeg::check(status, unencodable);
        // The muxer goes by the next frame's time instead wherever there is a next frame.
        packet_->duration = std::llround(h264_clock_rate / frame_rate_);
        av_packet_rescale_ts(packet_.get(), codec_->time_base, muxer_->streams[0]->time_base);
        const auto bytes = packet_->size;
        send([&] { return av_write_frame(muxer_.get(), packet_.get()); });
        // A packet that ends a fragment is itself the first of the next.
        if (file_ && file_->has_news()) write_fragment();
        mark_.bytes += bytes;
        if (file_) {
            ++muxed_;
        } else {
            unwritten_.pop_front();
        }
    }
}

void VideoWriter::write_fragment() {
    mark_.next_frame = unwritten_.at(muxed_ - 1) + 1;
    file_->write_fragment(mark_);
    for (; muxed_ > 0; --muxed_) unwritten_.pop_front();
}

} // namespace kernhost
