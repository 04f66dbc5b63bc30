#pragma once

#include "inference/onnx/session.hpp"

namespace kernhost::onnx {

std::unique_ptr<ModelRunner> make_runner(std::shared_ptr<const Session> session,
                                         DeviceResources resources, std::shared_ptr<Stream> stream);

} // namespace kernhost::onnx
