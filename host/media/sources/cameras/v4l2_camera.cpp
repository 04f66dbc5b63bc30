#include "core/error.hpp"
#include "core/files.hpp"
#include "media/decode/packet_decoder.hpp"
#include "media/sources/cameras/camera.hpp"
#include "media/sources/cameras/camera_options.hpp"
#include "media/sources/cameras/v4l2_tags.hpp"

#include <fcntl.h>
#include <linux/videodev2.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>

// FFmpeg's own V4L2 input is not used: it drops padded frames, and ignores the colour range.

namespace kernhost {
namespace {

constexpr unsigned buffer_count = 4;

struct Format {
    std::string_view name;
    std::uint32_t code = 0;
    AVPixelFormat pixels = AV_PIX_FMT_NONE;
};

/// In order of preference: over USB, only MJPEG has the full rate at large sizes.
constexpr std::array formats = {
    Format{.name = "mjpeg", .code = V4L2_PIX_FMT_MJPEG},
    Format{.name = "nv12", .code = V4L2_PIX_FMT_NV12, .pixels = AV_PIX_FMT_NV12},
    Format{.name = "yuyv", .code = V4L2_PIX_FMT_YUYV, .pixels = AV_PIX_FMT_YUYV422}};

std::optional<Format> wanted_format(const CameraOptions& options) {
    const auto name = options.text("format");
    if (!name) return std::nullopt;
    const auto* found = std::ranges::find(formats, lower_case(*name), &Format::name);
    if (found == formats.end())
        throw InputError("format must be mjpeg, nv12 or yuyv, not '{}'", *name);
    return *found;
}

struct Unmap {
    std::size_t bytes = 0;
    void operator()(std::uint8_t* address) const { munmap(address, bytes); }
};

v4l2_buffer buffer_named(unsigned index) {
    return {.index = index, .type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .memory = V4L2_MEMORY_MMAP};
}

class V4l2Camera final : public Camera {
public:
    V4l2Camera(const std::string& uri, CameraContext& context)
        : watchdog_(context.watchdog), path_(uri.substr(0, uri.find('?'))),
          wishes_(uri, {"format"}), wanted_format_(wanted_format(wishes_)) {}

    void connect() override {
        device_ = FileDescriptor(open(path_.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
        if (!device_) fail("cannot be opened");
        choose_format();
        if (!ask(VIDIOC_CROPCAP, sensor_)) sensor_.pixelaspect = {};
        if (wishes_.rate > 0) {
            v4l2_streamparm timing{.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
            timing.parm.capture.timeperframe = {.numerator = 1, .denominator = wishes_.rate};
            require(VIDIOC_S_PARM, timing, "cannot set the frame rate");
        }
        if (format_.code == V4L2_PIX_FMT_MJPEG) {
            const AVCodecParameters jpeg{.codec_type = AVMEDIA_TYPE_VIDEO,
                                         .codec_id = AV_CODEC_ID_MJPEG,
                                         .format = AV_PIX_FMT_NONE};
            decoder_.emplace(jpeg, AV_TIME_BASE_Q, Decoder::Aim::latency, nullptr);
        }
        map_buffers();
        int type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
        require(VIDIOC_STREAMON, type, "cannot start");
    }

    std::optional<Capture> next() override {
        watchdog_.start(held_ ? Watchdog::Step::more_data : Watchdog::Step::answer);
        for (;;) {
            if (held_) require(VIDIOC_QBUF, *held_, "cannot give a buffer back");
            const auto buffer = held_.emplace(wait_for_buffer());
            if ((buffer.flags & V4L2_BUF_FLAG_ERROR) != 0) continue;
            const auto& mapping = buffers_.at(buffer.index);
            const std::span bytes(
                mapping.get(),
                std::min<std::size_t>(buffer.bytesused, mapping.get_deleter().bytes));
            if (auto* frame = decoder_ ? decoded(bytes) : wrapped(bytes)) {
                return Capture{.frame = frame,
                               .time = static_cast<double>(buffer.timestamp.tv_sec) +
                                       (static_cast<double>(buffer.timestamp.tv_usec) / 1e6)};
            }
        }
    }

    [[nodiscard]] std::string description() const override {
        return format_.name.empty() ? "V4L2" : formatted("V4L2, {}", format_.name);
    }

private:
    template <class Argument> bool ask(unsigned long request, Argument& argument) const {
        while (ioctl(device_.get(), request, &argument) != 0) {
            if (errno != EINTR) return false;
        }
        return true;
    }

    template <class Argument>
    void require(unsigned long request, Argument& argument, std::string_view failure) const {
        if (!ask(request, argument)) fail(failure);
    }

    [[noreturn]] static void fail(std::string_view failure) {
        const int code = errno;
        std::string_view remedy;
        if (code == EACCES) remedy = " (add this user to the group 'video')";
        if (code == EBUSY) remedy = " (another program is using it)";
        if (code == ENOSPC) remedy = " (the USB bus is full: use format=mjpeg or a smaller size)";
        throw Error("{}: {}{}", failure, system_message(code), remedy);
    }

    void choose_format() {
        v4l2_format current{.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
        require(VIDIOC_G_FMT, current, "not a single-plane video capture device");
        auto candidates = wanted_format_ ? std::vector{*wanted_format_}
                                         : std::vector(formats.begin(), formats.end());
        if (wishes_.width == 0) {
            std::ranges::stable_partition(candidates, [&](const Format& format) {
                return format.code == current.fmt.pix.pixelformat;
            });
        }
        std::string offer;
        for (const auto& format : candidates) {
            layout_ = {.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
            auto& pixels = layout_.fmt.pix;
            pixels.width = wishes_.width > 0 ? wishes_.width : current.fmt.pix.width;
            pixels.height = wishes_.height > 0 ? wishes_.height : current.fmt.pix.height;
            pixels.pixelformat = format.code;
            // A driver answers with the nearest that it has, but some refuse instead.
            if (!ask(VIDIOC_S_FMT, layout_)) {
                if (errno == EINVAL) continue;
                fail("cannot set the format");
            }
            if (pixels.pixelformat != format.code) continue;
            if (wishes_.width == 0 ||
                (pixels.width == wishes_.width && pixels.height == wishes_.height)) {
                format_ = format;
                return;
            }
            offer = formatted("{}x{}", pixels.width, pixels.height);
        }
        if (!offer.empty()) throw Error("it lacks that size; the nearest is {}", offer);
        throw Error("it does not give {}; try 'gst:v4l2src'",
                    wanted_format_ ? wanted_format_->name : "mjpeg, nv12 or yuyv");
    }

    void map_buffers() {
        v4l2_requestbuffers wanted{
            .count = buffer_count, .type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .memory = V4L2_MEMORY_MMAP};
        require(VIDIOC_REQBUFS, wanted, "cannot get buffers");
        for (unsigned index = 0; index < wanted.count; ++index) {
            auto buffer = buffer_named(index);
            require(VIDIOC_QUERYBUF, buffer, "cannot get a buffer");
            void* address = mmap(nullptr, buffer.length, PROT_READ | PROT_WRITE, MAP_SHARED,
                                 device_.get(), buffer.m.offset);
            if (address == MAP_FAILED) fail("cannot map a buffer");
            buffers_.emplace_back(static_cast<std::uint8_t*>(address), Unmap{buffer.length});
            require(VIDIOC_QBUF, buffer, "cannot queue a buffer");
        }
    }

    v4l2_buffer wait_for_buffer() {
        for (;;) {
            watchdog_.check();
            auto buffer = buffer_named(0);
            if (ask(VIDIOC_DQBUF, buffer)) return buffer;
            if (errno != EAGAIN) fail("cannot be read");
            pollfd wanted{.fd = device_.get(), .events = POLLIN};
            poll(&wanted, 1, 100);
        }
    }

    /// Null for a frame that is damaged.
    AVFrame* decoded(std::span<std::uint8_t> jpeg) {
        if (jpeg.empty()) return nullptr;
        av_packet_unref(packet_.get());
        ffmpeg::check(av_new_packet(packet_.get(), static_cast<int>(jpeg.size())), "cannot decode");
        std::ranges::copy(jpeg, packet_->data);
        decoder_->send(packet_.get());
        return decoder_->receive();
    }

    /// Null for a frame that is cut short.
    AVFrame* wrapped(std::span<std::uint8_t> bytes) {
        const auto& pixels = layout_.fmt.pix;
        const bool is_nv12 = format_.code == V4L2_PIX_FMT_NV12;
        const std::size_t pitch =
            std::max(pixels.bytesperline, (pixels.width + 1) / 2 * (is_nv12 ? 2 : 4));
        const std::size_t rows = pixels.height + (is_nv12 ? (pixels.height + 1) / 2 : 0);
        if (bytes.size() < pitch * rows) return nullptr;
        frame_->format = format_.pixels;
        frame_->width = static_cast<int>(pixels.width);
        frame_->height = static_cast<int>(pixels.height);
        for (std::size_t plane = 0; plane < (is_nv12 ? 2U : 1U); ++plane) {
            frame_->data[plane] = bytes.data() + (plane * pitch * pixels.height);
            frame_->linesize[plane] = static_cast<int>(pitch);
        }
        set_colors(*frame_, layout_);
        set_geometry(*frame_, layout_.fmt.pix, sensor_);
        return frame_.get();
    }

    Watchdog& watchdog_;
    std::string path_;
    CameraOptions wishes_;
    std::optional<Format> wanted_format_;
    /// Closing it stops the capture.
    FileDescriptor device_;
    Format format_;
    v4l2_format layout_{};
    v4l2_cropcap sensor_{.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
    std::vector<std::unique_ptr<std::uint8_t, Unmap>> buffers_;
    /// The buffer that the last frame came from.
    std::optional<v4l2_buffer> held_;
    std::optional<PacketDecoder> decoder_;
    ffmpeg::PacketPtr packet_ = ffmpeg::make_packet();
    ffmpeg::FramePtr frame_ = ffmpeg::make_frame();
};

} // namespace

std::unique_ptr<Camera> make_v4l2_camera(const std::string& uri, CameraContext& context) {
    return std::make_unique<V4l2Camera>(uri, context);
}

} // namespace kernhost
