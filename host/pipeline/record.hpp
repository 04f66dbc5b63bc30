#pragma once

#include "pipeline/frame.hpp"
#include "pipeline/sink.hpp"

namespace kernhost {

/// Writes the frame's record. All its device work must have finished.
FrameResult make_result(const Frame& frame);

} // namespace kernhost
