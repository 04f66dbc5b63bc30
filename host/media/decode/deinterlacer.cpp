#include "media/decode/deinterlacer.hpp"

#include "core/text.hpp"
#include "media/image/frame_converter.hpp"

extern "C" {
#include <libavfilter/avfilter.h>
#include <libavfilter/buffersink.h>
#include <libavfilter/buffersrc.h>
}

#include <array>
#include <deque>
#include <utility>

namespace kernhost {
namespace {

constexpr std::string_view failure = "cannot deinterlace a frame";

/// The filter takes only planar formats.
AVPixelFormat filtered_format(AVPixelFormat format) {
    constexpr std::array planar = {AV_PIX_FMT_YUV420P,   AV_PIX_FMT_YUV422P,   AV_PIX_FMT_YUV444P,
                                   AV_PIX_FMT_YUVJ420P,  AV_PIX_FMT_YUVJ422P,  AV_PIX_FMT_YUVJ444P,
                                   AV_PIX_FMT_YUV420P10, AV_PIX_FMT_YUV422P10, AV_PIX_FMT_YUV444P10,
                                   AV_PIX_FMT_GBRP,      AV_PIX_FMT_GRAY8,     AV_PIX_FMT_NONE};
    return avcodec_find_best_pix_fmt_of_list(planar.data(), format, 0, nullptr);
}

} // namespace

bool is_interlaced(const AVFrame& frame) {
    constexpr int least_side = 8; // The filter refuses anything smaller.
    return (frame.flags & AV_FRAME_FLAG_INTERLACED) != 0 &&
           std::min(frame.width, frame.height) >= least_side;
}

/// FFmpeg's bwdif.
class Deinterlacer::Filter {
public:
    explicit Filter(const AVFrame& first)
        : given_(FrameConverter::shape_of(first)), filtered_(given_) {
        ffmpeg::check_allocated(graph_.get());
        graph_->nb_threads = 1;
        filtered_.format = filtered_format(given_.format);
        source_ =
            add_step("buffer", formatted("video_size={}x{}:pix_fmt={}:time_base=1/1", first.width,
                                         first.height, static_cast<int>(filtered_.format)));
        auto* bwdif = add_step("bwdif", "mode=send_frame");
        sink_ = add_step("buffersink", "");
        ffmpeg::check(avfilter_link(source_, 0, bwdif, 0), failure);
        ffmpeg::check(avfilter_link(bwdif, 0, sink_, 0), failure);
        ffmpeg::check(avfilter_graph_config(graph_.get(), nullptr), failure);
    }

    [[nodiscard]] bool takes(const AVFrame& frame) const {
        return is_interlaced(frame) && FrameConverter::shape_of(frame) == given_;
    }

    void add(const AVFrame& frame) {
        ffmpeg::check(av_frame_copy_props(tags_.emplace_back(ffmpeg::make_frame()).get(), &frame),
                      failure);
        const auto& planar = filtered_ == given_ ? frame : converter_.convert(frame, filtered_);
        // This copies the pixels only if they lie in a camera's own buffer.
        const ffmpeg::FramePtr input(av_frame_clone(&planar));
        ffmpeg::check_allocated(input.get());
        input->flags = frame.flags;
        input->pts = 0;
        input->colorspace = AVCOL_SPC_UNSPECIFIED;
        input->color_range = AVCOL_RANGE_UNSPECIFIED;
        ffmpeg::check(av_buffersrc_add_frame(source_, input.get()), failure);
    }

    void finish() {
        finished_ = true;
        ffmpeg::check(av_buffersrc_add_frame(source_, nullptr), failure);
    }
    [[nodiscard]] bool finished() const { return finished_; }

    AVFrame* take() {
        av_frame_unref(result_.get());
        const int status = av_buffersink_get_frame(sink_, result_.get());
        if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return nullptr;
        ffmpeg::check(status, failure);
        ffmpeg::check(av_frame_copy_props(result_.get(), tags_.front().get()), failure);
        tags_.pop_front();
        result_->flags &= ~AV_FRAME_FLAG_INTERLACED;
        return result_.get();
    }

private:
    AVFilterContext* add_step(const char* name, const std::string& options) {
        AVFilterContext* step = nullptr;
        ffmpeg::check(avfilter_graph_create_filter(&step, avfilter_get_by_name(name), name,
                                                   options.c_str(), nullptr, graph_.get()),
                      failure);
        return step;
    }

    FrameConverter::Shape given_;
    FrameConverter::Shape filtered_;
    FrameConverter converter_;
    std::unique_ptr<AVFilterGraph, ffmpeg::Deleter<avfilter_graph_free>> graph_{
        avfilter_graph_alloc()};
    AVFilterContext* source_ = nullptr;
    AVFilterContext* sink_ = nullptr;
    /// The times and tags of the frames in the graph, which would change them.
    std::deque<ffmpeg::FramePtr> tags_;
    ffmpeg::FramePtr result_ = ffmpeg::make_frame();
    bool finished_ = false;
};

Deinterlacer::Deinterlacer() { ffmpeg::route_log(); }
Deinterlacer::~Deinterlacer() = default;

void Deinterlacer::send(AVFrame* frame) {
    waiting_ = frame;
    if (!filter_) return;
    if (frame != nullptr && filter_->takes(*frame)) {
        filter_->add(*std::exchange(waiting_, nullptr));
    } else {
        filter_->finish();
    }
}

AVFrame* Deinterlacer::receive() {
    if (filter_) {
        auto* frame = filter_->take();
        if (frame != nullptr || !filter_->finished()) return frame;
        filter_.reset();
    }
    auto* frame = std::exchange(waiting_, nullptr);
    if (frame == nullptr || !is_interlaced(*frame)) return frame;
    filter_ = std::make_unique<Filter>(*frame);
    filter_->add(*frame);
    return nullptr;
}

} // namespace kernhost
