#include "media/encode/mp4_fragments.hpp"

#include "core/text.hpp"

extern "C" {
#include <libavutil/intreadwrite.h>
}

#include <fstream>
#include <sstream>

namespace kernhost {
namespace {

/// Each box starts with its length and its kind.
constexpr std::size_t box_head = 8;
constexpr std::size_t longest_mark = 256;
constexpr std::string_view mark_start = "kernhost 1 ";

std::string bytes_at(std::ifstream& file, std::uint64_t place, std::size_t count) {
    std::string bytes(count, '\0');
    file.clear();
    file.seekg(static_cast<std::streamoff>(place)).read(bytes.data(), std::ssize(bytes));
    bytes.resize(file.gcount());
    return bytes;
}

std::optional<VideoMark> parse_mark(const std::string& text) {
    if (!text.starts_with(mark_start)) return std::nullopt;
    VideoMark mark{.shape = {.format = AV_PIX_FMT_YUV420P, .full_range = false}};
    std::string kind;
    int matrix = 0;
    std::istringstream words(text.substr(mark_start.size()));
    words >> kind >> mark.next_frame >> mark.first_time >> mark.bytes >> mark.shape.width >>
        mark.shape.height >> mark.shape.pixel_aspect >> matrix >> mark.encoding;
    if (!words || matrix < 0 || matrix >= AVCOL_SPC_NB) return std::nullopt;
    mark.live = kind == "live";
    mark.shape.matrix = static_cast<AVColorSpace>(matrix);
    return mark;
}

/// Follows the boxes from `at`, where the header ends.
Mp4Contents read_fragments(std::ifstream& file, std::uint64_t at, std::uint64_t size,
                           LiveVideo live) {
    using Kind = Mp4Contents::Kind;
    Mp4Contents contents{.kind = Kind::other};
    while (at < size) {
        if (live == LiveVideo::to_first_fragment && contents.mark.live && contents.fragments > 0)
            break;
        const auto head = bytes_at(file, at, box_head);
        const bool is_marked = contents.kind == Kind::marked;
        contents.is_torn = true;
        // A power cut can leave zeros.
        if (head.size() < box_head || AV_RB32(head.data()) < box_head) break;
        const auto kind = head.substr(4);
        const std::uint64_t end = at + AV_RB32(head.data());
        if (!is_marked && kind == "moof") return {.kind = Kind::fragmented};
        if (kind == "mfra" && end >= size) {
            contents.is_torn = end > size;
            break;
        }
        if (kind != "free" && kind != "moof" && kind != "mdat") return {.kind = Kind::other};
        if (end > size) break;
        if (kind == "free") {
            const auto length = std::min<std::size_t>(end - at - box_head, longest_mark);
            const auto mark = parse_mark(bytes_at(file, at + box_head, length));
            if (!mark) return {.kind = Kind::other};
            contents = {.kind = Kind::marked,
                        .mark = *mark,
                        .marked_bytes = end,
                        .fragments = is_marked ? contents.fragments + 1 : 0};
        }
        at = end;
    }
    return contents;
}

} // namespace

std::string VideoMark::box() const {
    auto box = formatted("....free{}{} {} {} {} {} {} {} {} {}", mark_start,
                         std::string_view(live ? "live" : "files"), next_frame, first_time, bytes,
                         shape.width, shape.height, shape.pixel_aspect,
                         static_cast<int>(shape.matrix), encoding);
    AV_WB32(box.data(), box.size());
    return box;
}

Mp4Contents read_mp4(const fs::path& file, LiveVideo live) {
    std::error_code not_regular;
    const auto size = fs::file_size(file, not_regular);
    if (not_regular || size == 0) return {};
    std::ifstream video(file, std::ios::binary);
    std::uint64_t at = 0;
    for (const std::string_view kind : {"ftyp", "moov"}) {
        const auto head = bytes_at(video, at, box_head);
        if (head.size() < box_head || !head.ends_with(kind)) {
            return {.kind = Mp4Contents::Kind::other};
        }
        at += AV_RB32(head.data());
    }
    return read_fragments(video, at, size, live);
}

void keep_whole_fragments(const fs::path& file, std::uint64_t whole_bytes) noexcept {
    std::error_code ignored;
    if (!fs::is_regular_file(file, ignored)) return;
    fs::resize_file(file, whole_bytes, ignored);
    if (whole_bytes == 0 && !fs::is_symlink(file, ignored)) fs::remove(file, ignored);
}

} // namespace kernhost
