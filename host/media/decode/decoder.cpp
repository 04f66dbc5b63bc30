#include "media/decode/decoder.hpp"

#include "media/decode/deinterlacer.hpp"
#include "media/image/tone_mapper.hpp"

namespace kernhost {

std::string_view need_for_software(const AVFrame& frame) {
    if (is_interlaced(frame)) return "the video is interlaced";
    return needs_tone_mapping(frame) ? "the video is HDR or has BT.2020's primaries" : "";
}

} // namespace kernhost
