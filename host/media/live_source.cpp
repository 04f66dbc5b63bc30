#include "media/live_source.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/secrets.hpp"
#include "media/camera.hpp"
#include "media/frame_transfer.hpp"
#include "media/live_clock.hpp"

namespace kernhost {
namespace {

using Seconds = Watchdog::Seconds;
using Steady = std::chrono::steady_clock;

constexpr Seconds shortest_pause{0.25};
constexpr Seconds longest_pause{2};
/// A connection that fails sooner than this does not reset the back-off.
constexpr Seconds settling_time{10};
/// An outage's cause often changes as a camera starts up, so a new one is news only after this.
constexpr Seconds quiet_time{60};

constexpr std::string_view gstreamer_scheme = "gst:";
constexpr std::string_view csi_scheme = "csi://";
constexpr std::string_view v4l2_scheme = "v4l2://";

bool is_video_device(std::string_view uri) {
    return uri.starts_with("/dev/video") || uri.starts_with("/dev/v4l/");
}

template <class Clock> double seconds_now() {
    return Seconds(Clock::now().time_since_epoch()).count();
}

class LiveSource final : public Source {
public:
    LiveSource(const std::string& uri, const DeviceResources& resources)
        : uri_(uri), importer_(resources), context_{.name = without_credentials(uri),
                                                    .resources = resources,
                                                    .stream = importer_.uploader().stream()},
          info_{.description = "live, " + make_camera()->description(), .live = true} {}

    [[nodiscard]] const SourceInfo& info() const override { return info_; }

    std::optional<SourceFrame> read() override {
        const auto capture = next_capture();
        if (!capture) {
            camera_.reset();
            return std::nullopt;
        }
        const auto [time, delay] = clock_.next(capture->time, seconds_now<Steady>());
        const double timestamp = seconds_now<std::chrono::system_clock>() - delay;
        auto image = importer_.import_frame(*capture->frame, {});
        if (!connected_at_) note_connection(image.layout);
        return SourceFrame{.image = std::move(image), .time = time, .timestamp = timestamp};
    }

    void skip(std::int64_t count, double time) override {
        if (count > 0) clock_ = LiveClock(time + (1 / info_.frame_rate));
    }

    void interrupt() override { context_.watchdog.interrupt(); }

    [[nodiscard]] SourceHealth health() const override {
        const std::scoped_lock lock(health_mutex_);
        return health_;
    }

private:
    /// Secrets are read anew each time, so that a changed password is picked up.
    std::unique_ptr<Camera> make_camera() {
        const auto uri = expand_secrets(uri_);
        if (uri.starts_with(gstreamer_scheme)) {
            return make_gstreamer_camera(uri.substr(gstreamer_scheme.size()),
                                         hide_secrets(uri, uri_) != uri, context_);
        }
        if (uri.starts_with(v4l2_scheme)) {
            return make_v4l2_camera(uri.substr(v4l2_scheme.size()), context_);
        }
        if (uri.starts_with(csi_scheme))
            return make_csi_camera(uri.substr(csi_scheme.size()), context_);
        if (is_video_device(uri)) return make_v4l2_camera(uri, context_);
        return make_network_camera(uri, context_);
    }

    std::optional<Capture> next_capture() {
        auto& watchdog = context_.watchdog;
        while (!watchdog.interrupted()) {
            try {
                if (!camera_) {
                    camera_ = make_camera();
                    camera_->connect();
                }
                auto capture = camera_->next();
                if (!capture) watchdog.interrupt();
                return capture;
            } catch (const Error& error) {
                if (watchdog.interrupted()) break;
                note_failure(hide_secrets(error.what(), uri_));
            }
            camera_.reset();
            clock_.forget_camera();
            watchdog.sleep(pause_);
            pause_ = std::min(2 * pause_, longest_pause);
        }
        return std::nullopt;
    }

    void note_connection(const ImageLayout& layout) {
        connected_at_ = Steady::now();
        warning_.reset();
        log::info("{}: connected: {}x{}, {}", context_.name, layout.width, layout.height,
                  camera_->description());
        const std::scoped_lock lock(health_mutex_);
        health_ = {.reconnections = connections_++};
    }

    void note_failure(const std::string& problem) {
        const auto now = Steady::now();
        if (connected_at_ && now - *connected_at_ > settling_time) pause_ = shortest_pause;
        connected_at_.reset();
        if (!warning_ || (problem != warning_->problem && now - warning_->time > quiet_time)) {
            log::warning("{}: {}; trying again until it works", context_.name, problem);
            warning_ = {.problem = problem, .time = now};
        }
        const std::scoped_lock lock(health_mutex_);
        health_.connected = false;
        health_.problem = problem;
    }

    struct Warning {
        std::string problem;
        Steady::time_point time;
    };

    std::string uri_;
    FrameImporter importer_;
    CameraContext context_;
    SourceInfo info_;
    std::unique_ptr<Camera> camera_;
    LiveClock clock_;
    Seconds pause_ = shortest_pause;
    std::optional<Steady::time_point> connected_at_;
    std::uint64_t connections_ = 0;
    /// The last one of this outage.
    std::optional<Warning> warning_;
    mutable std::mutex health_mutex_;
    SourceHealth health_{.connected = false, .problem = "no frame has come yet"};
};

} // namespace

bool is_live(const std::string& uri) {
    if (is_video_device(uri)) return true;
    std::error_code ignored;
    if (fs::exists(uri, ignored)) return false;
    return uri.starts_with(gstreamer_scheme) || uri.starts_with("${") ||
           uri.find("://") != std::string::npos;
}

std::unique_ptr<Source> open_live(const std::string& uri, const DeviceResources& resources) {
    try {
        return std::make_unique<LiveSource>(uri, resources);
    } catch (const InputError& error) {
        throw InputError("{}: {}", without_credentials(uri), hide_secrets(error.what(), uri));
    }
}

} // namespace kernhost
