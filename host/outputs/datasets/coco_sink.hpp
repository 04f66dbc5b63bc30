#pragma once

#include "outputs/target.hpp"
#include "pipeline/sink.hpp"

namespace kernhost {

/// Writes the detections in COCO's results format. The file is valid JSON after every frame.
std::unique_ptr<Sink> make_coco_sink(const Target& target);

} // namespace kernhost
