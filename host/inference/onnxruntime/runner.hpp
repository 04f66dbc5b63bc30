#pragma once

#include "inference/library_runner.hpp"
#include "inference/onnxruntime/session.hpp"

#include <functional>

namespace kernhost::onnx {

/// On a GPU it must give a new session each time, on the runner's stream.
using OpenSession = std::function<std::shared_ptr<const Session>()>;

std::unique_ptr<LibraryRunner> make_runner(OpenSession open, DeviceResources resources,
                                           std::shared_ptr<Stream> stream);

} // namespace kernhost::onnx
