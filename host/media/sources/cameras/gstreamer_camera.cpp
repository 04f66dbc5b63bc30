#include "media/sources/cameras/gstreamer_camera.hpp"

#include "core/error.hpp"

namespace kernhost {
namespace {

class GstreamerCamera final : public Camera {
public:
    GstreamerCamera(const std::string& pipeline, bool has_secrets, CameraContext& context)
        : watchdog_(context.watchdog), pipeline_(gst::with_conversion(pipeline), has_secrets),
          counts_its_frames_(pipeline.find("num-buffers") != std::string::npos),
          reads_http_(pipeline.find("http://") != std::string::npos ||
                      pipeline.find("https://") != std::string::npos) {}

    void connect() override { is_live_ = pipeline_.start(true); }

    std::optional<Capture> next() override {
        const bool is_first = reader_->description().empty();
        reader_->release();
        const auto sample =
            gst::await_sample(pipeline_, watchdog_,
                              is_first ? Watchdog::Step::first_frame : Watchdog::Step::more_data);
        // GStreamer calls no HTTP source live, but one with no length is a camera.
        if (sample && is_first && reads_http_ && !pipeline_.has_length()) is_live_ = true;
        if (sample) return gst::capture_of(pipeline_.api(), sample.get(), *reader_);
        // A network source reports a lost connection as the end of its stream.
        if (is_live_ && !counts_its_frames_) throw Error("the stream ended");
        return std::nullopt;
    }

    [[nodiscard]] std::string description() const override {
        const auto format = reader_->description();
        return format.empty() ? "GStreamer" : formatted("GStreamer, {}", format);
    }

private:
    Watchdog& watchdog_;
    gst::Pipeline pipeline_;
    std::unique_ptr<gst::SampleReader> reader_ = gst::make_host_reader(pipeline_.api());
    bool counts_its_frames_;
    bool reads_http_;
    bool is_live_ = false;
};

} // namespace

std::string gst::with_conversion(std::string_view pipeline) {
    // Pipelines written for OpenCV end in an appsink of their own.
    const auto last_link = pipeline.rfind('!');
    if (last_link != std::string_view::npos &&
        trimmed(pipeline.substr(last_link + 1)).starts_with("appsink")) {
        pipeline = pipeline.substr(0, last_link);
    }
    if (trimmed(pipeline).empty()) throw InputError("give a pipeline, as in 'gst:v4l2src'");
    return formatted("{} ! videoconvert ! {}", pipeline, host_caps());
}

gst::Owner gst::await_sample(Pipeline& pipeline, Watchdog& watchdog, Watchdog::Step step) {
    watchdog.start(step);
    for (;;) {
        auto sample = pipeline.pull(std::chrono::milliseconds(50));
        if (sample || pipeline.drained()) return sample;
        watchdog.check();
    }
}

Capture gst::capture_of(const Api& api, void* sample, SampleReader& reader) {
    Capture capture{.frame = &reader.read(sample)};
    if (const auto nanoseconds = nanoseconds_of(api, sample)) {
        capture.time = static_cast<double>(*nanoseconds) / 1e9;
    }
    return capture;
}

std::unique_ptr<Camera> make_gstreamer_camera(const std::string& pipeline, bool has_secrets,
                                              CameraContext& context) {
    return std::make_unique<GstreamerCamera>(pipeline, has_secrets, context);
}

} // namespace kernhost
