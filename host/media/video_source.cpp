#include "media/video_source.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "media/frame_clock.hpp"
#include "media/frame_transfer.hpp"
#include "media/video_decoder.hpp"

#include <cmath>

namespace kernhost {
namespace {

std::optional<double> timestamp_of(const AVFrame& frame) {
    if (frame.best_effort_timestamp == AV_NOPTS_VALUE) return std::nullopt;
    return static_cast<double>(frame.best_effort_timestamp);
}

class VideoSource final : public Source {
public:
    VideoSource(fs::path file, Demuxer demuxer, const DeviceResources& resources)
        : file_(std::move(file)), device_(resources.device), importer_(resources),
          orientation_(demuxer.orientation()),
          info_{.frame_count = demuxer.frame_count(), .frame_rate = demuxer.frame_rate()},
          clock_(av_q2d(av_inv_q(demuxer.stream().time_base)), info_.frame_rate) {
        const std::string_view codec = avcodec_get_name(demuxer.stream().codecpar->codec_id);
        auto nvdec = open_nvdec();
        on_nvdec_ = nvdec != nullptr;
        decoder_ = std::make_unique<VideoDecoder>(std::move(demuxer), std::move(nvdec));

        first_ = decode_next();
        if (!first_) throw InputError("not one frame of its {} video can be decoded", codec);
        const auto& layout = first_->image.layout;
        info_.description = formatted("{} {}x{} {}", codec, layout.width, layout.height,
                                      std::string_view(on_nvdec_ ? "on NVDEC" : "in software"));
    }

    [[nodiscard]] const SourceInfo& info() const override { return info_; }

    std::optional<SourceFrame> read() override {
        if (first_) return std::exchange(first_, std::nullopt);
        try {
            auto frame = decode_next();
            if (!frame && decoder_->met_damage() && !std::exchange(warned_, true)) {
                log::warning("{}: the video is damaged or cut short; {} frames could be read",
                             file_.string(), delivered_);
            }
            return frame;
        } catch (const Error& error) {
            throw Error("{}: {}", file_.string(), std::string_view(error.what()));
        }
    }

    void skip(std::int64_t count, double time) override {
        if (count <= 0) return;
        first_.reset();
        if (count == 1 || jump(count, time)) return;
        log::info("{}: its timestamps cannot be relied on, so {} frames are decoded again",
                  file_.string(), count);
        while (delivered_ < count) {
            const auto* frame = next_frame();
            if (frame == nullptr) break;
            count_frame(*frame);
        }
    }

private:
    /// Replaces the decoder by one that has just given frame `count - 1`, or changes nothing.
    bool jump(std::int64_t count, double time) {
        std::error_code ignored;
        if (first_timestamp_ == AV_NOPTS_VALUE || !fs::is_regular_file(file_, ignored))
            return false;
        const double tick = av_q2d(decoder_->demuxer().stream().time_base);
        const FrameRange passed{.count = count,
                                .first_timestamp = first_timestamp_,
                                .last_timestamp = first_timestamp_ + std::llround(time / tick)};
        for (;;) {
            auto demuxer = Demuxer::resumed(file_, passed);
            if (!demuxer) return false;
            try {
                return decode_through(passed, std::move(*demuxer));
            } catch (const Error& reason) {
                if (!on_nvdec_) throw;
                Nvdec::log_fallback(file_.string(), reason.what());
                restart_in_software();
            }
        }
    }

    bool decode_through(const FrameRange& passed, Demuxer demuxer) {
        auto decoder = std::make_unique<VideoDecoder>(
            std::move(demuxer),
            on_nvdec_ ? std::make_unique<Nvdec>(*device_, importer_.uploader().stream()) : nullptr);
        const auto* frame = decoder->next();
        while (frame != nullptr && frame->best_effort_timestamp < passed.last_timestamp) {
            frame = decoder->next();
        }
        if (frame == nullptr || frame->best_effort_timestamp != passed.last_timestamp) return false;
        clock_.next(timestamp_of(*frame));
        delivered_ = passed.count;
        decoder_ = std::move(decoder);
        return true;
    }

    std::unique_ptr<Nvdec> open_nvdec() {
        if (!Nvdec::is_wanted(*device_)) return nullptr;
        try {
            std::error_code ignored;
            if (!fs::is_regular_file(file_, ignored)) {
                throw Error("a pipe cannot be read again if it fails");
            }
            return std::make_unique<Nvdec>(*device_, importer_.uploader().stream());
        } catch (const Error& reason) {
            Nvdec::log_fallback(file_.string(), reason.what());
            return nullptr;
        }
    }

    /// The frames that NVDEC held are gone with it, and later ones may refer to any of them, so
    /// the only way to lose nothing is to start again and pass over those already given.
    void restart_in_software() {
        on_nvdec_ = false;
        decoder_ = std::make_unique<VideoDecoder>(Demuxer(file_), nullptr);
        for (std::int64_t index = 0; index < delivered_; ++index) {
            if (decoder_->next() == nullptr) break;
        }
    }

    AVFrame* next_frame() {
        if (on_nvdec_) {
            try {
                auto* frame = decoder_->next();
                if (frame != nullptr || delivered_ > 0) return frame;
                throw Error("it gave no frame");
            } catch (const Error& reason) {
                Nvdec::log_fallback(file_.string(), reason.what());
                restart_in_software();
            }
        }
        return decoder_->next();
    }

    /// Returns its time.
    double count_frame(const AVFrame& frame) {
        if (delivered_++ == 0) first_timestamp_ = frame.best_effort_timestamp;
        return clock_.next(timestamp_of(frame));
    }

    std::optional<SourceFrame> decode_next() {
        auto* frame = next_frame();
        if (frame == nullptr) return std::nullopt;
        const double time = count_frame(*frame);
        return SourceFrame{.image = importer_.import_frame(*frame, orientation_), .time = time};
    }

    fs::path file_;
    std::shared_ptr<Device> device_;
    FrameImporter importer_;
    Orientation orientation_;
    SourceInfo info_;
    FrameClock clock_;
    std::unique_ptr<VideoDecoder> decoder_;
    std::optional<SourceFrame> first_;
    std::int64_t delivered_ = 0;
    std::int64_t first_timestamp_ = AV_NOPTS_VALUE;
    bool on_nvdec_ = false;
    bool warned_ = false;
};

} // namespace

std::unique_ptr<Source> open_video(const fs::path& file, const DeviceResources& resources) {
    try {
        return std::make_unique<VideoSource>(file, Demuxer(file), resources);
    } catch (const Error& error) {
        throw InputError("{}: {}", file.string(), std::string_view(error.what()));
    }
}

} // namespace kernhost
