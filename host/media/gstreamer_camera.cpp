#include "core/error.hpp"
#include "media/camera.hpp"
#include "media/gstreamer_api.hpp"

#include <algorithm>

namespace kernhost {
namespace {

constexpr std::uint64_t poll_nanoseconds = 50'000'000;
constexpr const char* sink_name = "kernhost";

struct Format {
    std::string_view name;
    AVPixelFormat pixels;
};

/// These pass as they are; GStreamer converts any other to the nearest of them.
constexpr std::array formats = {Format{.name = "NV12", .pixels = AV_PIX_FMT_NV12},
                                Format{.name = "I420", .pixels = AV_PIX_FMT_YUV420P},
                                Format{.name = "Y42B", .pixels = AV_PIX_FMT_YUV422P},
                                Format{.name = "Y444", .pixels = AV_PIX_FMT_YUV444P},
                                Format{.name = "I420_10LE", .pixels = AV_PIX_FMT_YUV420P10LE},
                                Format{.name = "RGB", .pixels = AV_PIX_FMT_RGB24},
                                Format{.name = "GRAY8", .pixels = AV_PIX_FMT_GRAY8}};

std::string with_sink(std::string_view pipeline) {
    // Pipelines written for OpenCV end in an appsink of their own.
    const auto last_link = pipeline.rfind('!');
    if (last_link != std::string_view::npos &&
        trimmed(pipeline.substr(last_link + 1)).starts_with("appsink")) {
        pipeline = pipeline.substr(0, last_link);
    }
    if (trimmed(pipeline).empty()) throw InputError("give a pipeline, as in 'gst:v4l2src'");
    std::vector<std::string> names(formats.size());
    std::ranges::transform(formats, names.begin(), &Format::name);
    // The sink drops nothing: that is left to the reader, which counts.
    return formatted("{} ! videoconvert ! video/x-raw,format={{{}}} ! appsink name={} "
                     "max-buffers=2 enable-last-sample=false",
                     pipeline, joined(names, ","), std::string_view(sink_name));
}

AVColorSpace matrix_of(const gst::VideoInfo& info) {
    switch (info.matrix) {
    case gst::matrix_bt709: return AVCOL_SPC_BT709;
    case gst::matrix_bt601: return AVCOL_SPC_SMPTE170M;
    case gst::matrix_bt2020: return AVCOL_SPC_BT2020_NCL;
    default: return AVCOL_SPC_UNSPECIFIED;
    }
}

AVColorRange range_of(const gst::VideoInfo& info) {
    if (info.range == gst::range_full) return AVCOL_RANGE_JPEG;
    return info.range == gst::range_limited ? AVCOL_RANGE_MPEG : AVCOL_RANGE_UNSPECIFIED;
}

class GstreamerCamera final : public Camera {
public:
    GstreamerCamera(const std::string& pipeline, bool has_secrets, CameraContext& context)
        : watchdog_(context.watchdog),
          counts_its_frames_(pipeline.find("num-buffers") != std::string::npos) {
        // GStreamer's own log would print the pipeline, and every property that is set.
        if (has_secrets) api_.gst_debug_set_active(0);
        gst::Failure* failure = nullptr;
        pipeline_.reset(api_.gst_parse_launch_full(with_sink(pipeline).c_str(), nullptr,
                                                   gst::fatal_parse_errors, &failure));
        if (!pipeline_ || failure != nullptr) {
            throw InputError("GStreamer cannot make the pipeline: {}", api_.take_message(failure));
        }
        sink_.reset(api_.gst_bin_get_by_name(pipeline_.get(), sink_name));
        if (!sink_) throw InputError("the pipeline has a quote or bracket that is not closed");
        bus_.reset(api_.gst_element_get_bus(pipeline_.get()));
    }

    ~GstreamerCamera() override {
        mapping_.reset();
        api_.gst_element_set_state(pipeline_.get(), gst::state_null);
    }

    void connect() override {
        is_live_ = change_state(gst::state_paused) == gst::change_without_preroll;
        // A file plays at its own speed; a camera's frames are wanted at once.
        if (is_live_) api_.gst_util_set_object_arg(sink_.get(), "sync", "false");
        change_state(gst::state_playing);
    }

    std::optional<Capture> next() override {
        watchdog_.start(mapping_ ? Watchdog::Step::more_data : Watchdog::Step::first_frame);
        mapping_.reset();
        for (;;) {
            read_messages();
            const Owner sample(api_.gst_app_sink_try_pull_sample(sink_.get(), poll_nanoseconds),
                               api_.gst_mini_object_unref);
            if (sample) return capture_of(sample.get());
            if (problem_) throw Error("{}", *problem_);
            // A network source reports a lost connection as the end of its stream.
            if (ended_ && is_live_ && !counts_its_frames_) throw Error("the stream ended");
            if (ended_) return std::nullopt;
            watchdog_.check();
            // The sink stops waiting once it has seen the end, before the bus says so.
            watchdog_.sleep(std::chrono::milliseconds(1));
        }
    }

    [[nodiscard]] std::string description() const override {
        return mapping_ ? formatted("GStreamer, {}", std::string_view(video_.info.format->name))
                        : "GStreamer";
    }

private:
    using Owner = std::unique_ptr<void, void (*)(void*)>;

    int change_state(int state) {
        const int result = api_.gst_element_set_state(pipeline_.get(), state);
        if (result != gst::change_failed) return result;
        read_messages();
        throw Error("{}", problem_.value_or("the pipeline does not start"));
    }

    /// Also discards the other messages, which would pile up.
    void read_messages() {
        constexpr int wanted = gst::message_end | gst::message_error;
        while (auto* message = api_.gst_bus_pop_filtered(bus_.get(), wanted)) {
            const Owner owner(message, api_.gst_mini_object_unref);
            if (message->type == gst::message_end) {
                ended_ = true;
            } else if (!problem_) {
                problem_ = text_of(*message);
            }
        }
    }

    std::string text_of(gst::Message& error) const {
        gst::Failure* failure = nullptr;
        char* debug = nullptr;
        api_.gst_message_parse_error(&error, &failure, &debug);
        const Owner owner(debug, api_.g_free);
        auto text = api_.take_message(failure);
        if (text.ends_with('.')) text.pop_back();
        // The real cause, such as "not-negotiated", is in the last line of the details.
        const std::string_view details = debug == nullptr ? "" : debug;
        const auto line = details.rfind('\n');
        if (line == std::string_view::npos) return text;
        return formatted("{} ({})", text, details.substr(line + 1));
    }

    Capture capture_of(void* sample) {
        auto* buffer = api_.gst_sample_get_buffer(sample);
        gst::VideoInfo negotiated{};
        if (api_.gst_video_info_from_caps(&negotiated, api_.gst_sample_get_caps(sample)) == 0 ||
            api_.gst_video_frame_map(&video_, &negotiated, buffer, gst::map_for_reading) == 0) {
            throw Error("its frames cannot be read from ordinary memory");
        }
        mapping_.reset(&video_);

        const auto& info = video_.info;
        const auto* format = std::ranges::find(formats, info.format->name, &Format::name);
        if (format == formats.end()) throw Error("it gives a format that was not asked for");
        frame_->format = format->pixels;
        frame_->width = info.width;
        frame_->height = info.height;
        frame_->colorspace = matrix_of(info);
        frame_->color_range = range_of(info);
        std::ranges::copy(video_.planes, std::begin(frame_->data));
        std::ranges::copy(info.strides, std::begin(frame_->linesize));

        Capture capture{.frame = frame_.get()};
        if (buffer->nanoseconds != gst::no_time) {
            capture.time = static_cast<double>(buffer->nanoseconds) / 1e9;
        }
        return capture;
    }

    gst::Api api_;
    Watchdog& watchdog_;
    bool counts_its_frames_;
    bool is_live_ = false;
    bool ended_ = false;
    std::optional<std::string> problem_;
    Owner pipeline_{nullptr, api_.gst_object_unref};
    Owner sink_{nullptr, api_.gst_object_unref};
    Owner bus_{nullptr, api_.gst_object_unref};
    gst::VideoFrame video_{};
    /// Points to `video_` while that holds the last frame.
    std::unique_ptr<gst::VideoFrame, void (*)(gst::VideoFrame*)> mapping_{
        nullptr, api_.gst_video_frame_unmap};
    ffmpeg::FramePtr frame_ = ffmpeg::make_frame();
};

} // namespace

std::unique_ptr<Camera> make_gstreamer_camera(const std::string& pipeline, bool has_secrets,
                                              CameraContext& context) {
    return std::make_unique<GstreamerCamera>(pipeline, has_secrets, context);
}

} // namespace kernhost
