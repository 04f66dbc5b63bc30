#include "media/sources/video_source.hpp"

#include "core/log.hpp"
#include "media/image/frame_clock.hpp"
#include "media/image/frame_transfer.hpp"
#include "media/sources/video_decoder.hpp"

#include <cmath>

namespace kernhost {
namespace {

class VideoSource final : public Source {
public:
    VideoSource(fs::path file, Demuxer demuxer, const DeviceResources& resources)
        : file_(std::move(file)), importer_(resources),
          choice_(file_.string(), resources, importer_.uploader().stream()),
          time_base_(demuxer.stream().time_base), orientation_(demuxer.orientation()),
          info_{.frame_count = demuxer.frame_count(), .frame_rate = demuxer.frame_rate()},
          clock_(av_q2d(av_inv_q(time_base_)), info_.frame_rate) {
        const std::string_view codec = avcodec_get_name(demuxer.stream().codecpar->codec_id);
        if (std::error_code ignored; !fs::is_regular_file(file_, ignored)) {
            choice_.give_up_hardware("a pipe cannot be read again if it fails");
        }
        decoder_ = std::make_unique<VideoDecoder>(std::move(demuxer), choice_);

        first_ = decode_next();
        if (!first_) throw InputError("not one frame of its {} video can be decoded", codec);
        const auto& layout = first_->image.layout;
        info_.description =
            formatted("{} {}x{} {}", codec, layout.width, layout.height, choice_.place());
    }

    [[nodiscard]] const SourceInfo& info() const override { return info_; }

    std::optional<SourceFrame> read() override {
        if (first_) return std::exchange(first_, std::nullopt);
        try {
            if (auto frame = decode_next()) return frame;
        } catch (const Error& error) {
            throw Error("{}: {}; {} could be read", file_.string(), std::string_view(error.what()),
                        amount_read());
        }
        if (!met_damage_) return std::nullopt;
        throw IncompleteSource("{}: the video is damaged or cut short; {} could be read. Copy it "
                               "again, or encode what is left as a new file",
                               file_.string(), amount_read());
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
    [[nodiscard]] std::string amount_read() const {
        const auto declared = info_.frame_count.value_or(0);
        if (declared > delivered_) return formatted("{} of {} frames", delivered_, declared);
        return counted(static_cast<std::uint64_t>(delivered_), "frame");
    }

    /// Replaces the decoder by one that has just given frame `count - 1`, or changes nothing.
    bool jump(std::int64_t count, double time) {
        std::error_code ignored;
        if (first_timestamp_ == AV_NOPTS_VALUE || !fs::is_regular_file(file_, ignored))
            return false;
        const double tick = av_q2d(time_base_);
        const FrameRange passed{.count = count,
                                .first_timestamp = first_timestamp_,
                                .last_timestamp = first_timestamp_ + std::llround(time / tick)};
        for (;;) {
            auto demuxer = Demuxer::resumed(file_, passed);
            if (!demuxer) return false;
            try {
                return decode_through(passed, std::move(*demuxer));
            } catch (const Error& reason) {
                if (choice_.in_software()) throw;
                choice_.fall_back(reason.what());
                decoder_.reset();
            }
        }
    }

    bool decode_through(const FrameRange& passed, Demuxer demuxer) {
        auto decoder = std::make_unique<VideoDecoder>(std::move(demuxer), choice_);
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

    /// The frames that a failed decoder held are gone with it, and later ones may refer to any of
    /// them, so the only way to lose nothing is to start again and pass over those already given.
    void start_again() {
        decoder_ = std::make_unique<VideoDecoder>(Demuxer(file_), choice_);
        for (std::int64_t index = 0; index < delivered_; ++index) {
            if (decoder_->next() == nullptr) break;
        }
    }

    AVFrame* next_frame() {
        for (;;) {
            try {
                if (!decoder_) start_again();
                auto* frame = decoder_->next();
                if (frame == nullptr && delivered_ == 0 && !choice_.in_software()) {
                    throw Error("it gave no frame");
                }
                met_damage_ = met_damage_ || decoder_->met_damage();
                return frame;
            } catch (const Error& reason) {
                if (choice_.in_software()) throw;
                choice_.fall_back(reason.what());
                decoder_.reset();
            }
        }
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
        return SourceFrame{.image = importer_.import_frame(*frame, orientation_),
                           .time = time,
                           .met_damage = met_damage_};
    }

    fs::path file_;
    FrameImporter importer_;
    DecoderChoice choice_;
    AVRational time_base_;
    Orientation orientation_;
    SourceInfo info_;
    FrameClock clock_;
    /// Null from its failure until the next frame is wanted.
    std::unique_ptr<VideoDecoder> decoder_;
    std::optional<SourceFrame> first_;
    std::int64_t delivered_ = 0;
    std::int64_t first_timestamp_ = AV_NOPTS_VALUE;
    bool met_damage_ = false;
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
