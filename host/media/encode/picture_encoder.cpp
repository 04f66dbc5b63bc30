#include "media/encode/picture_encoder.hpp"

#include "media/image/frame_transfer.hpp"
#include "media/image/jpeg_handle.hpp"
#include "media/image/pixel_aspect.hpp"

namespace kernhost {
namespace {

constexpr int jpeg_quality = 92;
/// A light effort, because the pipeline waits for its outputs.
constexpr int png_compression = 3;

std::string encode_jpeg(const AVFrame& frame) {
    const bool gray = frame.format == AV_PIX_FMT_GRAY8;
    const auto jpeg = make_turbojpeg(TJINIT_COMPRESS);
    tj3Set(jpeg.get(), TJPARAM_QUALITY, jpeg_quality);
    // Subsampling would smear thin coloured boxes and labels.
    tj3Set(jpeg.get(), TJPARAM_SUBSAMP, gray ? TJSAMP_GRAY : TJSAMP_444);

    unsigned char* bytes = nullptr;
    std::size_t size = 0;
    const int status = tj3Compress8(jpeg.get(), frame.data[0], frame.width, frame.linesize[0],
                                    frame.height, gray ? TJPF_GRAY : TJPF_RGB, &bytes, &size);
    const std::unique_ptr<void, decltype(&tj3Free)> owner(bytes, &tj3Free);
    if (status != 0) {
        throw Error("cannot encode a JPEG picture: {}",
                    std::string_view(tj3GetErrorStr(jpeg.get())));
    }
    return {reinterpret_cast<const char*>(bytes), size};
}

std::string encode_png(const AVFrame& frame) {
    constexpr std::string_view failure = "cannot encode a PNG picture";
    const auto codec = ffmpeg::make_codec(avcodec_find_encoder(AV_CODEC_ID_PNG));
    codec->width = frame.width;
    codec->height = frame.height;
    codec->pix_fmt = ffmpeg::format_of(frame);
    codec->time_base = {.num = 1, .den = 1};
    codec->compression_level = png_compression;
    ffmpeg::set_option(*codec, "pred", "up");
    ffmpeg::check(avcodec_open2(codec.get(), nullptr, nullptr), failure);

    const auto packet = ffmpeg::make_packet();
    ffmpeg::check(avcodec_send_frame(codec.get(), &frame), failure);
    ffmpeg::check(avcodec_receive_packet(codec.get(), packet.get()), failure);
    return {reinterpret_cast<const char*>(packet->data), static_cast<std::size_t>(packet->size)};
}

} // namespace

std::string PictureEncoder::encode(const Image& image, PictureKind kind) {
    export_image(image, *frame_);
    const auto* frame = frame_.get();
    const auto [width, height] = shown_size(image.layout);
    const auto format =
        image.layout.format == PixelFormat::gray ? AV_PIX_FMT_GRAY8 : AV_PIX_FMT_RGB24;
    if (frame->format != format || frame->width != width || frame->height != height) {
        frame = &converter_.convert(*frame, {.width = width, .height = height, .format = format});
    }
    return kind == PictureKind::png ? encode_png(*frame) : encode_jpeg(*frame);
}

} // namespace kernhost
