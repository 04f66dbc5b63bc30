#pragma once

#include <cstdint>

namespace kernhost {

/// How a GPU does float32 arithmetic. `automatic` is halves under the built-in engine, and tf32
/// under ONNX Runtime and TensorRT. Of those two, only TensorRT before release 11 can use fp16.
enum class Precision : std::uint8_t { automatic, fp32, tf32, fp16 };

} // namespace kernhost
