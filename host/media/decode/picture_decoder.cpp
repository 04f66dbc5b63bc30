#include "media/decode/picture_decoder.hpp"

#include "core/limited_read.hpp"
#include "media/image/jpeg_handle.hpp"

extern "C" {
#include <libavutil/intreadwrite.h>
}

#include <algorithm>
#include <cstring>

namespace kernhost {
namespace {

/// A few bytes of header can otherwise ask for gigabytes, or for hours of progressive scans.
constexpr std::int64_t max_pixels = std::int64_t{1} << 28;
constexpr int max_scans = 500;
constexpr std::size_t max_file_bytes = 1024 * megabyte;

AVCodecID codec_of(std::string_view bytes) {
    if (bytes.starts_with("\xff\xd8\xff")) return AV_CODEC_ID_MJPEG;
    if (bytes.starts_with("\x89PNG")) return AV_CODEC_ID_PNG;
    if (bytes.starts_with("RIFF") && bytes.size() >= 12 && bytes.substr(8, 4) == "WEBP") {
        return AV_CODEC_ID_WEBP;
    }
    return bytes.starts_with("BM") ? AV_CODEC_ID_BMP : AV_CODEC_ID_NONE;
}

void check_size(std::int64_t width, std::int64_t height) {
    check_picture_size(width, height);
    if (width * height > max_pixels) {
        throw InputError("a picture of {}x{} has more than {} pixels", width, height, max_pixels);
    }
}

/// FFmpeg refuses these too, but as it refuses any damage.
void check_header(AVCodecID id, std::string_view bytes) {
    if (bytes.size() < 26) return;
    if (id == AV_CODEC_ID_PNG && bytes.substr(12, 4) == "IHDR") {
        check_size(AV_RB32(&bytes[16]), AV_RB32(&bytes[20]));
    }
    constexpr std::uint32_t usual_bmp_header = 40;
    if (id == AV_CODEC_ID_BMP && AV_RL32(&bytes[14]) >= usual_bmp_header) {
        const auto side = [&](std::size_t at) {
            return std::llabs(static_cast<std::int32_t>(AV_RL32(&bytes[at])));
        };
        check_size(side(18), side(22));
    }
    constexpr char animation_flag = 2;
    if (id == AV_CODEC_ID_WEBP && bytes.substr(12, 4) == "VP8X" &&
        (bytes[20] & animation_flag) != 0) {
        throw InputError("an animated WebP cannot be read; save it as a video");
    }
}

/// JPEG stores inks inverted. The rounding is OpenCV's.
void inks_to_rgb(const std::vector<unsigned char>& inks, const Image& image) {
    const auto plane = image.layout.plane(0);
    const auto* ink = inks.data();
    for (std::size_t y = 0; y < plane.height; ++y) {
        auto* level = image.buffer->host() + (y * plane.pitch);
        for (std::size_t x = 0; x < plane.width; ++x, ink += 4) {
            for (int channel = 0; channel < 3; ++channel) {
                *level++ = static_cast<std::byte>(ink[3] - ((255 - ink[channel]) * ink[3] / 256));
            }
        }
    }
}

/// libjpeg also warns of oddities that cameras write into whole files, such as padding. It tells
/// only its first warning.
bool means_lost_pixels(std::string_view warning, std::string_view bytes) {
    constexpr auto losses =
        std::to_array<std::string_view>({"remature end", "bad Huffman code", "bad arithmetic code",
                                         "instead of RST", "Inconsistent progression"});
    const auto says = [&](std::string_view text) {
        return warning.find(text) != std::string_view::npos;
    };
    if (std::ranges::any_of(losses, says)) return true;
    const auto end = bytes.rfind("\xff\xd9");
    if (end == std::string_view::npos || bytes.find("\xff\xda", end) != std::string_view::npos)
        return true;
    // A decoder that has lost its place in the data often finishes early. Padding is short or zero.
    constexpr long most_padding = 64;
    return says("extraneous bytes before marker 0xd9") && bytes[end - 1] != '\0' &&
           std::strtol(&warning[warning.find(':') + 1], nullptr, 10) > most_padding;
}

Picture decode_jpeg(std::string_view bytes, ImageUploader& uploader) {
    const auto owner = make_turbojpeg(TJINIT_DECOMPRESS);
    auto* const jpeg = owner.get();
    const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
    const auto cause = [&] { return std::string_view(tj3GetErrorStr(jpeg)); };
    const auto check = [&](int status) {
        if (status != 0 && tj3GetErrorCode(jpeg) == TJERR_FATAL) {
            throw InputError("not a readable JPEG picture ({})", cause());
        }
        return status == 0;
    };

    tj3Set(jpeg, TJPARAM_SCANLIMIT, max_scans);
    check(tj3DecompressHeader(jpeg, data, bytes.size()));
    const int width = tj3Get(jpeg, TJPARAM_JPEGWIDTH);
    const int height = tj3Get(jpeg, TJPARAM_JPEGHEIGHT);
    if (width < 1 || height < 1) throw InputError("the JPEG file ends before its picture begins");
    check_size(width, height);

    const int colors = tj3Get(jpeg, TJPARAM_COLORSPACE);
    const bool gray = colors == TJCS_GRAY;
    auto image = uploader.host_image(
        {.width = width, .height = height, .format = gray ? PixelFormat::gray : PixelFormat::rgb});
    bool intact = false;
    if (colors == TJCS_CMYK || colors == TJCS_YCCK) {
        std::vector<unsigned char> inks(std::size_t{4} * width * height);
        intact = check(tj3Decompress8(jpeg, data, bytes.size(), inks.data(), 0, TJPF_CMYK));
        inks_to_rgb(inks, image);
    } else {
        intact = check(tj3Decompress8(
            jpeg, data, bytes.size(), reinterpret_cast<unsigned char*>(image.buffer->host()),
            static_cast<int>(image.layout.plane(0).pitch), gray ? TJPF_GRAY : TJPF_RGB));
    }
    return {.image = std::move(image),
            .damage = std::string(!intact && means_lost_pixels(cause(), bytes) ? cause() : "")};
}

ffmpeg::FramePtr decode_with_ffmpeg(AVCodecID id, std::string_view bytes) {
    check_header(id, bytes);
    const auto codec = ffmpeg::make_codec(avcodec_find_decoder(id));
    ffmpeg::check(avcodec_open2(codec.get(), nullptr, nullptr), "cannot start the decoder");
    const auto packet = ffmpeg::make_packet();
    ffmpeg::check(av_new_packet(packet.get(), static_cast<int>(bytes.size())), "cannot be loaded");
    std::memcpy(packet->data, bytes.data(), bytes.size());

    auto frame = ffmpeg::make_frame();
    if (avcodec_send_packet(codec.get(), packet.get()) < 0 ||
        avcodec_receive_frame(codec.get(), frame.get()) < 0) {
        const std::string_view name = id == AV_CODEC_ID_PNG   ? "PNG"
                                      : id == AV_CODEC_ID_BMP ? "BMP"
                                                              : "WebP";
        throw InputError("the {} picture is damaged or cut short", name);
    }
    // As in OpenCV, a PNG's tags for its colours and its dots an inch change nothing.
    frame->color_primaries = AVCOL_PRI_UNSPECIFIED;
    frame->color_trc = AVCOL_TRC_UNSPECIFIED;
    frame->sample_aspect_ratio = {.num = 1, .den = 1};
    return frame;
}

Image import_picture(AVFrame& frame, Orientation orientation, FrameImporter& importer) {
    if (frame.format != AV_PIX_FMT_YUV420P && frame.format != AV_PIX_FMT_YUVA420P) {
        return importer.import_frame(frame, orientation);
    }
    // A lossy WebP is a frame of video, of whole macroblocks. At an odd size, swscale would stretch
    // its chroma.
    const auto size = std::pair(frame.width, frame.height);
    frame.format = AV_PIX_FMT_YUV420P;
    frame.width += frame.width % 2;
    frame.height += frame.height % 2;
    // In one step, it would take each row's chroma from the nearest row alone.
    FrameConverter enlarger;
    FrameConverter converter;
    auto shape = FrameConverter::shape_of(frame);
    shape.format = AV_PIX_FMT_YUV444P;
    const auto& enlarged = enlarger.convert(frame, shape);
    shape.format = AV_PIX_FMT_RGB24;
    shape.full_range = true;
    auto& rgb = converter.convert(enlarged, shape);
    std::tie(rgb.width, rgb.height) = size;
    return importer.import_frame(rgb, orientation);
}

} // namespace

bool has_picture_signature(std::string_view bytes) { return codec_of(bytes) != AV_CODEC_ID_NONE; }

Picture decode_picture(const fs::path& file, FrameImporter& importer) {
    const auto bytes = read_at_most(file, max_file_bytes, "a picture");
    try {
        if (bytes.empty()) throw InputError("the file is empty");
        const auto codec = codec_of(bytes);
        if (codec == AV_CODEC_ID_NONE) throw InputError("not a JPEG, PNG, WebP or BMP picture");
        const auto orientation = exif_orientation(bytes);
        if (codec != AV_CODEC_ID_MJPEG) {
            return {.image =
                        import_picture(*decode_with_ffmpeg(codec, bytes), orientation, importer)};
        }
        auto& uploader = importer.uploader();
        auto picture = decode_jpeg(bytes, uploader);
        picture.image = uploader.upload(std::move(picture.image), orientation);
        return picture;
    } catch (const InputError& error) {
        throw InputError("{}: {}", file.string(), std::string_view(error.what()));
    }
}

} // namespace kernhost
