#include "inference/load_model.hpp"

#include "core/error.hpp"
#include "core/hang_detector.hpp"
#include "core/log.hpp"
#include "inference/onnx/runner.hpp"
#include "inference/runtime_choice.hpp"
#include "inference/tensorrt/models.hpp"

namespace kernhost {
namespace {

class OnnxModel final : public Model {
public:
    OnnxModel(const ModelRequest& request, DeviceResources resources,
              std::shared_ptr<const onnx::Runtime> runtime)
        : file_{request.file, request.bytes}, precision_(request.precision),
          resources_(std::move(resources)), runtime_(std::move(runtime)),
          cpu_session_(open(std::nullopt)), info_(cpu_session_->info()) {
        if (resources_.device->info().kind != DeviceKind::cpu) cpu_session_.reset();
    }

    [[nodiscard]] const ModelInfo& info() const override { return info_; }

    [[nodiscard]] std::unique_ptr<ModelRunner>
    make_runner(std::shared_ptr<Stream> stream) const override {
        const auto open_session = [this, stream] {
            return cpu_session_ ? cpu_session_ : open_on_gpu(*stream);
        };
        return onnx::make_runner(open_session, resources_, std::move(stream));
    }

private:
    [[nodiscard]] std::shared_ptr<const onnx::Session>
    open(const std::optional<onnx::GpuSettings>& gpu) const {
        const HangDetector::Excuse loading;
        try {
            return std::make_shared<onnx::Session>(runtime_, file_, gpu);
        } catch (const Error& error) {
            throw InputError("{}: {}: {}", file_.path.string(),
                             std::string_view(gpu ? "cannot be loaded on the GPU"
                                                  : "is not an ONNX model that can be loaded"),
                             std::string_view(error.what()));
        }
    }

    [[nodiscard]] std::shared_ptr<const onnx::Session> open_on_gpu(const Stream& stream) const {
        resources_.device->bind_thread();
        onnx::GpuSettings gpu{resources_.device->info().ordinal, stream.handle(), precision_};
        try {
            return open(gpu);
        } catch (const Error& error) {
            gpu.graph = false;
            auto session = open(gpu);
            log::warning("{} runs without a CUDA graph, and parts of it may run on the CPU ({})",
                         file_.path.filename().string(), std::string_view(error.what()));
            return session;
        }
    }

    onnx::ModelFile file_;
    Precision precision_;
    DeviceResources resources_;
    std::shared_ptr<const onnx::Runtime> runtime_;
    /// Describes the model; on the cpu device every lane runs it too.
    std::shared_ptr<const onnx::Session> cpu_session_;
    ModelInfo info_;
};

} // namespace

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
    if (device.kind == DeviceKind::cuda && request.precision == Precision::fp16) {
        log::warning("{}: ONNX Runtime does not lower a model to fp16; export it in half precision",
                     name);
    }
    return std::make_unique<OnnxModel>(
        request, resources, std::make_shared<onnx::Runtime>(device.kind, layout, libraries));
}

} // namespace kernhost
