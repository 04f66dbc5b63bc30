#pragma once

#include "media/decode/decoder.hpp"
#include "media/jetson/jetson_route.hpp"

namespace kernhost {

/// The board's own decoder, through its GStreamer elements. Throws Error with the reason when it is
/// missing or unfit. `video` must outlive the decoder.
std::unique_ptr<Decoder> make_jetson_decoder(const AVCodecParameters& video, AVRational time_base,
                                             Decoder::Aim aim, JetsonRoute route);

} // namespace kernhost
