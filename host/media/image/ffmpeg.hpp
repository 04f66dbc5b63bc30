#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavutil/frame.h>
}

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

// Owners and error handling for FFmpeg's objects. Private to this folder.

namespace kernhost::ffmpeg {

/// Adapts FFmpeg's `free(&pointer)` functions to unique_ptr.
template <auto Free> struct Deleter {
    template <class Object> void operator()(Object* object) const { Free(&object); }
};

using BufferPtr = std::unique_ptr<AVBufferRef, Deleter<av_buffer_unref>>;
using CodecPtr = std::unique_ptr<AVCodecContext, Deleter<avcodec_free_context>>;
using FramePtr = std::unique_ptr<AVFrame, Deleter<av_frame_free>>;
using PacketPtr = std::unique_ptr<AVPacket, Deleter<av_packet_free>>;

/// Throws Error for null, which is how FFmpeg's allocators fail.
void check_allocated(const void* object);
/// Throws Error with `failure` and the cause when `status` is negative.
void check(int status, std::string_view failure);
std::string error_text(int status);

/// What the `opaque` of a decoder's or a demuxer's context points to, if it is set.
struct Listener {
    /// FFmpeg steps over some damage with nothing but a line in its log. This is called for each
    /// such line, on whichever thread writes it.
    std::function<void()> on_loss;
    /// For a hardware decoder's own callbacks.
    void* hardware = nullptr;
};

/// Sends FFmpeg's own log, which is process-wide, to log::debug.
void route_log();

CodecPtr make_codec(const AVCodec* codec);
/// Sets one of the codec's own options, before it is opened.
void set_option(AVCodecContext& codec, const char* name, const char* value);
PacketPtr make_packet();
FramePtr make_frame();
/// Gives the frame pixels of its own in this shape, reusing those it has if it can.
void reserve_pixels(AVFrame& frame, int width, int height, AVPixelFormat format);

inline AVPixelFormat format_of(const AVFrame& frame) {
    return static_cast<AVPixelFormat>(frame.format);
}

} // namespace kernhost::ffmpeg

namespace kernhost {

/// In the stream's own unit.
inline std::optional<double> timestamp_of(const AVFrame& frame) {
    if (frame.best_effort_timestamp == AV_NOPTS_VALUE) return std::nullopt;
    return static_cast<double>(frame.best_effort_timestamp);
}

} // namespace kernhost
