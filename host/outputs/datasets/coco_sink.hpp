#pragma once

#include "outputs/file_sink.hpp"
#include "outputs/target.hpp"

namespace kernhost {

/// Writes the detections in COCO's results format. The file is valid JSON after every frame.
std::unique_ptr<FileSink> make_coco_sink(const Target& target);

} // namespace kernhost
