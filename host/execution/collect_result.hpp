#pragma once

#include "execution/frame.hpp"

namespace kernhost {

/// Copies a finished frame's results out of its lane's memory, which the next batch overwrites.
FrameResult collect_result(const Frame& frame);

} // namespace kernhost
