#pragma once

#include "core/library_search.hpp"
#include "device/device.hpp"

namespace kernhost {

enum class InferenceRuntime : std::uint8_t { onnx_runtime, tensorrt };

/// What runs an ONNX file on `device`, by KERNHOST_INFERENCE and by what is installed. Loads no
/// library. Throws InputError for a wrong setting.
InferenceRuntime runtime_for_onnx(const DeviceInfo& device, const LibrarySearch& libraries);

} // namespace kernhost
