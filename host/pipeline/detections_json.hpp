#pragma once

#include "pipeline/frame.hpp"

namespace kernhost {

/// Appends the items of the record's `detections` list, and returns how many there are.
/// Stages may have edited the rows, so order and clipping are settled here.
std::size_t append_detections(std::string& out, const Frame& frame);

} // namespace kernhost
