#include "media/sources/cameras/network_stream.hpp"

#include "core/error.hpp"
#include "core/secrets.hpp"
#include "core/uri.hpp"

extern "C" {
#include <libavutil/opt.h>
}

#include <array>

namespace kernhost {
namespace {

using Step = Watchdog::Step;

/// FFmpeg's RTSP client cuts longer ones in silence.
constexpr std::size_t longest_rtsp_credentials = 127;
/// Some cameras declare a length for their endless stream, but a huge one.
constexpr std::int64_t endless_bytes = 1'000'000'000;

struct Address {
    std::string credentials;
    std::string host;
    int port = 0;
};

/// FFmpeg opens the URL, so this splits it with FFmpeg's parser, to see what that makes of it.
Address address_of(const std::string& url) {
    std::array<char, 1024> credentials{};
    std::array<char, 1024> host{};
    int port = 0;
    av_url_split(nullptr, 0, credentials.data(), credentials.size(), host.data(), host.size(),
                 &port, nullptr, 0, url.c_str());
    return {.credentials = credentials.data(), .host = host.data(), .port = port};
}

void check_address(const std::string& url) {
    const auto address = address_of(url);
    // Else a piece of the credentials would be looked up as a host.
    const auto meant = address_of(without_credentials(url));
    if (address.host != meant.host || address.port != meant.port) {
        throw InputError("its password seems to hold '/', '?' or '#': give it as ${{NAME}}, from "
                         "the environment; an '@' after the host is written %40");
    }
    if (address.host.empty()) throw InputError("it names no host");
    if (address.port == 0 || address.port < -1 || address.port > 65535) {
        throw InputError("its port must be from 1 to 65535");
    }
    if (url.starts_with("rtsp") && address.credentials.size() > longest_rtsp_credentials) {
        throw InputError("its user and password, escaped, are over {} characters",
                         longest_rtsp_credentials);
    }
}

class Options : Immovable {
public:
    Options(std::initializer_list<std::pair<const char*, const char*>> entries) {
        for (const auto& [name, value] : entries) av_dict_set(&dictionary_, name, value, 0);
    }
    ~Options() { av_dict_free(&dictionary_); }

    AVDictionary** get() { return &dictionary_; }

private:
    AVDictionary* dictionary_ = nullptr;
};

bool is_multipart(AVIOContext& http) {
    std::uint8_t* type = nullptr;
    av_opt_get(&http, "mime_type", AV_OPT_SEARCH_CHILDREN, &type);
    const std::unique_ptr<std::uint8_t, decltype(&av_free)> owner(type, av_free);
    return type != nullptr && lower_case(reinterpret_cast<char*>(type)).starts_with("multipart/");
}

} // namespace

NetworkStream::NetworkStream(const std::string& uri, Watchdog& watchdog) : watchdog_(watchdog) {
    const auto scheme = scheme_of(uri);
    if (scheme == "rtsps" || scheme == "https") {
        throw InputError("cameras over TLS are not built in; read it through GStreamer, as "
                         "'gst:uridecodebin uri=...'");
    }
    if (scheme == "rtsp+udp") {
        transport_ = Transport::rtsp_udp;
    } else if (scheme == "http") {
        transport_ = Transport::http;
    } else if (scheme != "rtsp" && scheme != "rtsp+tcp") {
        throw InputError("not a known kind of live source: use rtsp://, rtsp+udp://, http://, "
                         "/dev/videoN, v4l2://, csi:// or gst:");
    }
    url_ = (transport_ == Transport::http ? "http" : "rtsp") + uri.substr(scheme.size());
    check_address(url_);
}

NetworkStream::~NetworkStream() {
    // Time to say goodbye: a camera has few sessions, and keeps a silent one for a minute.
    closing_deadline_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
}

int NetworkStream::gives_up(void* self) noexcept {
    const auto& stream = *static_cast<const NetworkStream*>(self);
    const auto& deadline = stream.closing_deadline_;
    return static_cast<int>(deadline ? std::chrono::steady_clock::now() > *deadline
                                     : stream.watchdog_.expired());
}

void NetworkStream::connect() {
    ffmpeg::route_log();
    watchdog_.start(Step::answer);
    const auto* format = transport_ == Transport::http ? open_http() : av_find_input_format("rtsp");
    Options options{{"protocol_whitelist", "rtp,udp,tcp"},
                    {"rtsp_transport", transport_ == Transport::rtsp_udp ? "udp" : "tcp"},
                    {"allowed_media_types", "video"},
                    {"buffer_size", "4194304"}, // A key frame arrives as one burst.
                    {"probesize", "65536"}};
    auto* opened = avformat_alloc_context();
    ffmpeg::check_allocated(opened);
    opened->interrupt_callback = {.callback = gives_up, .opaque = this};
    opened->pb = http_.get();
    // avformat_find_stream_info is left out: it would hold the first seconds of video back.
    const int status = avformat_open_input(&opened, url_.c_str(), format, options.get());
    context_.reset(opened);
    check(status);
}

/// Returns the format if the headers tell it.
const AVInputFormat* NetworkStream::open_http() {
    Options options{{"protocol_whitelist", "http,tcp"}, {"seekable", "0"}, {"icy", "0"}};
    const AVIOInterruptCB interrupt{.callback = gives_up, .opaque = this};
    AVIOContext* opened = nullptr;
    check(avio_open2(&opened, url_.c_str(), AVIO_FLAG_READ, &interrupt, options.get()));
    http_.reset(opened);
    // FFmpeg's probe misses a stream that begins with a blank line, as many do.
    if (is_multipart(*opened)) return av_find_input_format("mpjpeg");
    if (const auto bytes = avio_size(opened); bytes > 0 && bytes < endless_bytes) {
        throw Error("it is a file or a page, not a stream: download it, or give the stream's URL");
    }
    return nullptr;
}

void NetworkStream::read(AVPacket& packet) {
    watchdog_.start(video_ == nullptr ? Step::answer : Step::more_data);
    for (;;) {
        av_packet_unref(&packet);
        const int status = av_read_frame(context_.get(), &packet);
        if (status != AVERROR(EAGAIN)) check(status);
        // Also when there is a packet: FFmpeg gives what it has of one when it is interrupted.
        watchdog_.check();
        if (status < 0) continue;
        const auto* stream = context_->streams[packet.stream_index];
        if (video_ == nullptr && stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO)
            video_ = stream;
        if (stream == video_ && packet.size > 0) return;
    }
}

void NetworkStream::check(int status) const {
    if (status >= 0) return;
    watchdog_.check();
    switch (status) {
    case AVERROR_EOF: throw Error("the connection was closed");
    case AVERROR_HTTP_UNAUTHORIZED: throw Error("the user or password was refused (401)");
    case AVERROR_HTTP_NOT_FOUND: throw Error("the server has no stream at that path (404)");
    case AVERROR_INVALIDDATA: throw Error("what it sends is not a video stream of a known kind");
    default: break;
    }
    if (context_) ffmpeg::check(status, "the connection failed");
    // FFmpeg has no code of its own for a name that cannot be resolved.
    if (status == AVERROR(EIO)) throw Error("cannot connect: the host is unknown, or hung up");
    ffmpeg::check(status, "cannot connect");
}

std::string_view NetworkStream::protocol() const {
    if (transport_ == Transport::http) return "HTTP";
    return transport_ == Transport::rtsp_udp ? "RTSP over UDP" : "RTSP over TCP";
}

bool NetworkStream::has_clock() const {
    return (context_->iformat->flags & AVFMT_NOTIMESTAMPS) == 0;
}

} // namespace kernhost
