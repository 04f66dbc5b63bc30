#pragma once

#include "outputs/file_sink.hpp"

namespace kernhost {

/// Writes a text file of YOLO labels for each frame into `folder`, which is made if need be.
std::unique_ptr<FileSink> make_yolo_sink(const fs::path& folder, bool with_scores);

} // namespace kernhost
