#pragma once

#include "execution/stage.hpp"

// The host's own last stages: all that crosses from the device to the outputs.

namespace kernhost {

/// Brings the detections' rows in use, and the reported arrays, to host memory.
std::unique_ptr<Stage> make_results_download();

/// Fills Frame::download.
std::unique_ptr<Stage> make_picture_download();

} // namespace kernhost
