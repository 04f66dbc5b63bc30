#include "media/video_source.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "media/frame_clock.hpp"
#include "media/frame_transfer.hpp"
#include "media/video_decoder.hpp"

namespace kernhost {
namespace {

bool software_is_forced() {
    const auto choice = environment_variable("KERNHOST_DECODER").value_or("auto");
    if (choice != "auto" && choice != "software") {
        throw InputError("KERNHOST_DECODER must be 'auto' or 'software', not '{}'", choice);
    }
    return choice == "software";
}

class VideoSource final : public Source {
public:
    VideoSource(fs::path file, Demuxer demuxer, const DeviceResources& resources)
        : file_(std::move(file)), importer_(resources), orientation_(demuxer.orientation()),
          info_{.frame_count = demuxer.frame_count(), .frame_rate = demuxer.frame_rate()},
          clock_(av_q2d(av_inv_q(demuxer.stream().time_base)), info_.frame_rate) {
        const std::string_view codec = avcodec_get_name(demuxer.stream().codecpar->codec_id);
        auto nvdec = open_nvdec(*resources.device);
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

private:
    std::unique_ptr<Nvdec> open_nvdec(Device& device) {
        if (software_is_forced() || device.info().kind != DeviceKind::cuda) return nullptr;
        try {
            std::error_code ignored;
            if (!fs::is_regular_file(file_, ignored)) {
                throw Error("a pipe cannot be read again if it fails");
            }
            return std::make_unique<Nvdec>(device, importer_.uploader().stream());
        } catch (const Error& reason) {
            log_fallback(reason);
            return nullptr;
        }
    }

    void log_fallback(const Error& reason) const {
        log::info("{}: decoding in software, not on NVDEC: {}", file_.string(),
                  std::string_view(reason.what()));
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
                log_fallback(reason);
                restart_in_software();
            }
        }
        return decoder_->next();
    }

    std::optional<SourceFrame> decode_next() {
        auto* frame = next_frame();
        if (frame == nullptr) return std::nullopt;
        std::optional<double> timestamp;
        if (frame->best_effort_timestamp != AV_NOPTS_VALUE) {
            timestamp = static_cast<double>(frame->best_effort_timestamp);
        }
        ++delivered_;
        return SourceFrame{.image = importer_.import_frame(*frame, orientation_),
                           .time = clock_.next(timestamp)};
    }

    fs::path file_;
    FrameImporter importer_;
    Orientation orientation_;
    SourceInfo info_;
    FrameClock clock_;
    std::unique_ptr<VideoDecoder> decoder_;
    std::optional<SourceFrame> first_;
    std::int64_t delivered_ = 0;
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
