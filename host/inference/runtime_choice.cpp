#include "inference/runtime_choice.hpp"

#include "core/error.hpp"
#include "device/jetson.hpp"
#include "inference/onnx/runtime.hpp"
#include "inference/tensorrt/library.hpp"

namespace kernhost {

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
    if (is_jetson(device.architecture)) return has_tensorrt() || !has_onnx_runtime() ? trt : ort;
    return has_onnx_runtime() || !has_tensorrt() ? ort : trt;
}

} // namespace kernhost
