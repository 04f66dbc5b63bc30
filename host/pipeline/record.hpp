#pragma once

#include "pipeline/frame.hpp"
#include "pipeline/sink.hpp"

namespace kernhost {

/// Writes as much of the frame's record as does not depend on its device work.
FrameResult begin_result(const Frame& frame);
/// Writes the rest. All its device work must have finished.
void finish_result(FrameResult& result, const Frame& frame);

} // namespace kernhost
