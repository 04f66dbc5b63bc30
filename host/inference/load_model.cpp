#include "inference/load_model.hpp"

#include "core/error.hpp"
#include "inference/onnx/model.hpp"
#include "inference/runtime_choice.hpp"
#include "inference/tensorrt/models.hpp"

namespace kernhost {

std::unique_ptr<Model> load_model(const ModelRequest& request, const DeviceResources& resources,
                                  const RuntimeLayout& layout, const LibrarySearch& libraries) {
    const auto name = request.file.string();
    const auto extension = lower_case(request.file.extension().string());
    if (extension == ".pt" || extension == ".pth") {
        throw InputError("{}: is a PyTorch checkpoint, and models must be ONNX. For Ultralytics' "
                         "models: yolo export model={} format=onnx",
                         name, name);
    }
    if (request.bytes->empty()) throw InputError("{}: the model file is empty", name);
    const auto& device = resources.device->info();
    if (extension == ".engine" || extension == ".plan" || extension == ".trt") {
        if (device.kind == DeviceKind::cuda) {
            return tensorrt::load_engine(request, resources, layout, libraries);
        }
        throw InputError("{}: is a TensorRT engine, which can be read only on the GPU that it was "
                         "built for. Give the ONNX file, which runs on every device",
                         name);
    }
    if (runtime_for_onnx(device, libraries) == InferenceRuntime::tensorrt) {
        return tensorrt::load_onnx(request, resources, layout, libraries);
    }
    return onnx::load(request, resources, layout, libraries);
}

} // namespace kernhost
