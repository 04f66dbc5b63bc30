#include "inference/runtime_choice.hpp"

#include "core/error.hpp"
#include "inference/onnx/runtime.hpp"
#include "inference/tensorrt/library.hpp"

#include <algorithm>
#include <array>

namespace kernhost {

bool is_jetson(const DeviceInfo& device) {
    // Thor was sm_101 before CUDA 13.
    constexpr std::array architectures{53, 62, 72, 87, 101, 110};
    return device.kind == DeviceKind::cuda &&
           std::ranges::count(architectures, device.architecture) > 0;
}

InferenceRuntime runtime_for_onnx(const DeviceInfo& device, const LibrarySearch& libraries) {
    constexpr auto ort = InferenceRuntime::onnx_runtime;
    constexpr auto trt = InferenceRuntime::tensorrt;
    const auto setting = environment_variable("KERNHOST_INFERENCE").value_or("auto");
    if (setting != "auto" && setting != "onnxruntime" && setting != "tensorrt") {
        throw InputError("KERNHOST_INFERENCE={}: choose auto, onnxruntime or tensorrt", setting);
    }
    if (device.kind == DeviceKind::cpu || setting == "onnxruntime") return ort;
    if (setting == "tensorrt") return trt;

    // With neither installed, the usual one is chosen, and says how to install it.
    const auto has_onnx_runtime = [&] { return onnx::find_gpu_build(libraries).has_value(); };
    const auto has_tensorrt = [&] { return !tensorrt::installed_libraries(libraries).empty(); };
    if (is_jetson(device)) return has_tensorrt() || !has_onnx_runtime() ? trt : ort;
    return has_onnx_runtime() || !has_tensorrt() ? ort : trt;
}

} // namespace kernhost
