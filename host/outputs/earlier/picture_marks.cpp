#include "outputs/earlier/picture_marks.hpp"

#include "core/hash.hpp"
#include "core/text.hpp"

extern "C" {
#include <libavutil/crc.h>
#include <libavutil/intreadwrite.h>
}

#include <fstream>
#include <sstream>

namespace kernhost {
namespace {

using namespace std::string_literals;

constexpr std::string_view mark_start = "kernhost 1 ";
/// The comment lies within this many bytes of the file's start.
constexpr std::size_t head_bytes = 256;

bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG"); }

/// After PNG's header chunk or JPEG's JFIF segment, which must come first.
std::size_t place_of_comment(std::string_view bytes) { return is_png(bytes) ? 33 : 20; }

std::string png_chunk(const std::string& text) {
    auto chunk = "....tEXtComment\0"s + text + "....";
    AV_WB32(chunk.data(), chunk.size() - 12);
    const auto sum = av_crc(av_crc_get_table(AV_CRC_32_IEEE_LE), UINT32_MAX,
                            reinterpret_cast<const std::uint8_t*>(&chunk[4]), chunk.size() - 8);
    AV_WB32(&chunk[chunk.size() - 4], ~sum);
    return chunk;
}

std::string jpeg_segment(const std::string& text) {
    auto segment = "\xff\xfe.." + text;
    AV_WB16(&segment[2], segment.size() - 2);
    return segment;
}

std::string comment_for(std::string_view picture, const FileMark& mark, std::string_view hash) {
    const auto text = formatted("{}{} {} {} {}", mark_start, word_for(mark), number_of(mark.source),
                                mark.index, hash);
    return is_png(picture) ? png_chunk(text) : jpeg_segment(text);
}

} // namespace

FileMark PictureMarks::read(const fs::path& file) const {
    constexpr std::streamsize hash_digits = 32;
    if (holds_nothing(file)) return {};
    std::string head(head_bytes, '\0');
    std::ifstream(file, std::ios::binary).read(head.data(), std::ssize(head));
    const auto start = head.find(mark_start);
    if (start == std::string::npos) return {.holding = Holding::foreign};

    std::istringstream words(head.substr(start + mark_start.size()));
    std::string word;
    words >> word;
    auto mark = mark_for_word(word);
    std::uint32_t source = 0;
    words >> source >> mark.index;
    mark.source = SourceId{source};
    words.width(hash_digits);
    if (!(words >> word)) return {.holding = Holding::foreign};

    auto bytes = read_file(file);
    const auto place = std::min(place_of_comment(bytes), bytes.size());
    if (content_hash(bytes.erase(place, comment_for(head, mark, word).size())) != word) {
        // One from a camera cannot be made again in any case.
        if (mark.holding != Holding::live_results) mark.holding = Holding::edited_results;
    }
    return mark;
}

void PictureMarks::write(const fs::path& file, std::string bytes, const FileMark& mark) {
    bytes.insert(place_of_comment(bytes), comment_for(bytes, mark, content_hash(bytes)));
    write_whole(file, bytes);
}

} // namespace kernhost
