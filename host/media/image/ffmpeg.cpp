#include "media/image/ffmpeg.hpp"

#include "core/error.hpp"
#include "core/log.hpp"

extern "C" {
#include <libavformat/avformat.h>
#include <libavutil/opt.h>
}

#include <algorithm>
#include <array>
#include <mutex>

namespace kernhost::ffmpeg {
namespace {

/// Whether the text that `object` logs may quote an address, a request or a server's answer.
bool may_know_secrets(void* object) {
    if (object == nullptr) return true;
    const auto* kind = *static_cast<const AVClass* const*>(object);
    if (kind != avformat_get_class()) return kind != avcodec_get_class();
    const char* url = static_cast<const AVFormatContext*>(object)->url;
    return url == nullptr || !std::string_view(url).starts_with("file:");
}

/// Whether the line says that part of a picture is lost. Many of FFmpeg's other errors, such as
/// those about metadata, also come from videos that are whole.
bool tells_of_loss(std::string_view pattern, va_list arguments) {
    if (pattern.starts_with("Skipping invalid undecodable NALU: %d")) {
        constexpr int first_hevc_unit_with_no_picture = 32;
        va_list copy;
        va_copy(copy, arguments);
        const int unit = va_arg(copy, int);
        va_end(copy);
        return unit < first_hevc_unit_with_no_picture;
    }
    constexpr auto starts = std::to_array<std::string_view>(
        {// HEVC
         "Could not find ref with POC", "CABAC_MAX_BIN",
         // MJPEG
         "overread %d", "error y=%d x=%d",
         // FLV
         "Packet mismatch",
         // Matroska
         "File ended prematurely", "0x00 at pos", "Length %d indicated by an EBML", "Element at 0x",
         "Element with ID", "Found unknown-length element", "Invalid element", "Invalid length 0x",
         "Invalid track number", "Unknown element"});
    return std::ranges::any_of(starts, [&](auto start) { return pattern.starts_with(start); });
}

const Listener* listener_of(void* object) {
    if (object == nullptr) return nullptr;
    const auto* kind = *static_cast<const AVClass* const*>(object);
    void* opaque = nullptr;
    if (kind == avcodec_get_class()) opaque = static_cast<AVCodecContext*>(object)->opaque;
    if (kind == avformat_get_class() && static_cast<AVFormatContext*>(object)->iformat != nullptr) {
        opaque = static_cast<AVFormatContext*>(object)->opaque;
    }
    return static_cast<const Listener*>(opaque);
}

void write_log_line(void* object, int level, const char* pattern, va_list arguments) noexcept {
    if (level <= AV_LOG_WARNING && tells_of_loss(pattern, arguments)) {
        if (const auto* listener = listener_of(object)) listener->on_loss();
    }
    if (level > AV_LOG_VERBOSE || !log::enabled(log::Level::debug)) return;
    if (std::string_view(pattern).find("%s") != std::string_view::npos &&
        may_know_secrets(object)) {
        log::debug("ffmpeg: {}", trimmed(pattern)); // With its blanks left unfilled.
        return;
    }
    std::array<char, 1024> line{};
    int with_prefix = 1;
    av_log_format_line2(object, level, pattern, arguments, line.data(), line.size(), &with_prefix);
    const auto text = trimmed(line.data());
    if (!text.empty()) log::debug("ffmpeg: {}", text);
}

} // namespace

void check_allocated(const void* object) {
    if (object == nullptr) throw Error("out of memory");
}

void check(int status, std::string_view failure) {
    if (status < 0) throw Error("{}: {}", failure, error_text(status));
}

std::string error_text(int status) {
    std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
    av_strerror(status, text.data(), text.size());
    return text.data();
}

void route_log() {
    static std::once_flag routed;
    std::call_once(routed, av_log_set_callback, write_log_line);
}

CodecPtr make_codec(const AVCodec* codec) {
    route_log();
    CodecPtr context(avcodec_alloc_context3(codec));
    check_allocated(context.get());
    return context;
}

void set_option(AVCodecContext& codec, const char* name, const char* value) {
    check(av_opt_set(codec.priv_data, name, value, 0), name);
}

PacketPtr make_packet() {
    PacketPtr packet(av_packet_alloc());
    check_allocated(packet.get());
    return packet;
}

FramePtr make_frame() {
    FramePtr frame(av_frame_alloc());
    check_allocated(frame.get());
    return frame;
}

void reserve_pixels(AVFrame& frame, int width, int height, AVPixelFormat format) {
    const bool fits = frame.width == width && frame.height == height && frame.format == format;
    if (fits && av_frame_is_writable(&frame) != 0) return;
    av_frame_unref(&frame);
    frame.width = width;
    frame.height = height;
    frame.format = format;
    check(av_frame_get_buffer(&frame, 0), "cannot allocate a picture");
}

} // namespace kernhost::ffmpeg
