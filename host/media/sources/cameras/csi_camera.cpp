#include "core/error.hpp"
#include "core/log.hpp"
#include "media/image/color_tags.hpp"
#include "media/jetson/jetson_route.hpp"
#include "media/sources/cameras/camera_options.hpp"
#include "media/sources/cameras/gstreamer_camera.hpp"
#include "media/sources/decoder_choice.hpp"

#include <algorithm>

namespace kernhost {
namespace {

constexpr unsigned last_flip_method = 7;

std::string camera_elements(const std::string& uri) {
    const auto sensor = whole_number("the camera", uri.substr(0, uri.find('?')));
    const CameraOptions options(uri, {"mode", "flip"});
    const auto flip = options.number("flip").value_or(0);
    if (flip > last_flip_method) throw InputError("flip must be from 0 to 7, not {}", flip);

    auto text = formatted("nvarguscamerasrc sensor-id={}", sensor);
    if (const auto mode = options.number("mode")) text += formatted(" sensor-mode={}", *mode);
    text += " ! video/x-raw(memory:NVMM),format=NV12";
    if (options.width > 0) text += formatted(",width={},height={}", options.width, options.height);
    if (options.rate > 0) text += formatted(",framerate={}/1", options.rate);
    return text + formatted(" ! nvvidconv flip-method={}", flip);
}

bool may_use_nvmm(const Device& device) {
    return std::ranges::count(decoder_routes(device), DecoderRoute::jetson_nvmm) > 0;
}

struct Connection {
    Connection(const std::string& elements, const JetsonRoute& route)
        : pipeline(formatted("{} ! {}", elements, route.caps())),
          reader(route.make_reader(pipeline.api())) {}

    gst::Pipeline pipeline;
    std::unique_ptr<gst::SampleReader> reader;
    bool has_worked = false;
};

class CsiCamera final : public Camera {
public:
    CsiCamera(const std::string& uri, CameraContext& context)
        : context_(context), elements_(camera_elements(uri)),
          route_{context.resources, context.stream, may_use_nvmm(*context.resources.device)} {
        try {
            connection_ = std::make_unique<Connection>(elements_, route_);
        } catch (const InputError& cause) {
            throw InputError("csi:// needs a Jetson, with JetPack's GStreamer elements: {}",
                             std::string_view(cause.what()));
        }
    }

    void connect() override { connection_->pipeline.start(false); }

    std::optional<Capture> next() override {
        for (;;) {
            if (auto capture = try_capture()) return capture;
            route_.through_nvmm = false;
            connection_.reset(); // A sensor serves one pipeline at a time.
            connection_ = std::make_unique<Connection>(elements_, route_);
            connect();
        }
    }

    [[nodiscard]] std::string description() const override {
        return route_.through_nvmm ? "CSI through NVMM" : "CSI with one copy";
    }

private:
    /// Empty when frames come, but cannot be had through NVMM.
    std::optional<Capture> try_capture() {
        auto& [pipeline, reader, has_worked] = *connection_;
        reader->release();
        const auto step = has_worked ? Watchdog::Step::more_data : Watchdog::Step::first_frame;
        const auto sample = gst::await_sample(pipeline, context_.watchdog, step);
        if (!sample) throw Error("the camera stopped; is it plugged in, and free?");
        try {
            auto capture = gst::capture_of(pipeline.api(), sample.get(), *reader);
            // That is what NV12 means on a Jetson at any size; its other kinds have other names.
            set_color_tags(*capture.frame, ColorSpace::bt601_limited);
            has_worked = true;
            return capture;
        } catch (const Error& reason) {
            if (!route_.through_nvmm) throw;
            log::info("{}: reading with one copy, not through NVMM: {}", context_.name,
                      std::string_view(reason.what()));
            return std::nullopt;
        }
    }

    CameraContext& context_;
    std::string elements_;
    JetsonRoute route_;
    std::unique_ptr<Connection> connection_;
};

} // namespace

std::unique_ptr<Camera> make_csi_camera(const std::string& uri, CameraContext& context) {
    return std::make_unique<CsiCamera>(uri, context);
}

} // namespace kernhost
