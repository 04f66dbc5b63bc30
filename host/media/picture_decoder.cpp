#include "media/picture_decoder.hpp"

#include "core/log.hpp"
#include "media/jpeg_handle.hpp"

#include <climits>
#include <cstring>

namespace kernhost {
namespace {

/// A few bytes of header can otherwise ask for gigabytes, or for hours of progressive scans.
constexpr std::int64_t max_pixels = std::int64_t{1} << 28;
constexpr int max_scans = 500;

AVCodecID codec_of(std::string_view bytes) {
    if (bytes.starts_with("\xff\xd8\xff")) return AV_CODEC_ID_MJPEG;
    if (bytes.starts_with("\x89PNG")) return AV_CODEC_ID_PNG;
    return bytes.starts_with("BM") ? AV_CODEC_ID_BMP : AV_CODEC_ID_NONE;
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

Image decode_jpeg(const fs::path& file, std::string_view bytes, ImageUploader& uploader) {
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
    if (std::int64_t{width} * height > max_pixels) {
        throw InputError("a picture of {}x{} has more than {} pixels", width, height, max_pixels);
    }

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
    if (!intact) log::warning("{}: the picture is damaged ({})", file.string(), cause());
    return image;
}

ffmpeg::FramePtr decode_lossless(AVCodecID id, std::string_view bytes) {
    const auto codec = ffmpeg::make_codec(avcodec_find_decoder(id));
    ffmpeg::check(avcodec_open2(codec.get(), nullptr, nullptr), "cannot start the decoder");
    const auto packet = ffmpeg::make_packet();
    if (bytes.size() > INT_MAX / 2) throw InputError("the file is too large for a picture");
    ffmpeg::check(av_new_packet(packet.get(), static_cast<int>(bytes.size())), "cannot be loaded");
    std::memcpy(packet->data, bytes.data(), bytes.size());

    auto frame = ffmpeg::make_frame();
    if (avcodec_send_packet(codec.get(), packet.get()) < 0 ||
        avcodec_receive_frame(codec.get(), frame.get()) < 0) {
        throw InputError("the {} picture is damaged, cut short or too large",
                         std::string_view(id == AV_CODEC_ID_PNG ? "PNG" : "BMP"));
    }
    return frame;
}

} // namespace

bool has_picture_signature(std::string_view bytes) { return codec_of(bytes) != AV_CODEC_ID_NONE; }

Image decode_picture(const fs::path& file, FrameImporter& importer) {
    const auto bytes = read_file(file);
    try {
        if (bytes.empty()) throw InputError("the file is empty");
        const auto codec = codec_of(bytes);
        if (codec == AV_CODEC_ID_NONE) throw InputError("not a JPEG, PNG or BMP picture");
        const auto orientation = exif_orientation(bytes);
        if (codec != AV_CODEC_ID_MJPEG) {
            return importer.import_frame(*decode_lossless(codec, bytes), orientation);
        }
        auto& uploader = importer.uploader();
        return uploader.upload(decode_jpeg(file, bytes, uploader), orientation);
    } catch (const InputError& error) {
        throw InputError("{}: {}", file.string(), std::string_view(error.what()));
    }
}

} // namespace kernhost
