#include "inference/onnxruntime/model.hpp"

#include "core/error.hpp"
#include "core/hang_detector.hpp"
#include "core/log.hpp"
#include "inference/onnxruntime/runner.hpp"

namespace kernhost::onnx {
namespace {

class OnnxModel final : public Model {
public:
    OnnxModel(const ModelRequest& request, DeviceResources resources,
              std::shared_ptr<const Runtime> runtime)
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
        return taking_batches(onnx::make_runner(open_session, resources_, std::move(stream)),
                              info_);
    }

private:
    [[nodiscard]] std::shared_ptr<const Session> open(const std::optional<GpuSettings>& gpu) const {
        const HangDetector::Excuse loading;
        try {
            return std::make_shared<Session>(runtime_, file_, gpu);
        } catch (const Error& error) {
            throw InputError("{}: {}: {}", file_.path.string(),
                             std::string_view(gpu ? "cannot be loaded on the GPU"
                                                  : "is not an ONNX model that can be loaded"),
                             std::string_view(error.what()));
        }
    }

    [[nodiscard]] std::shared_ptr<const Session> open_on_gpu(const Stream& stream) const {
        resources_.device->bind_thread();
        GpuSettings gpu{resources_.device->info().ordinal, stream.handle(), precision_};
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

    ModelFile file_;
    Precision precision_;
    DeviceResources resources_;
    std::shared_ptr<const Runtime> runtime_;
    /// Describes the model; on the cpu device every lane runs it too.
    std::shared_ptr<const Session> cpu_session_;
    ModelInfo info_;
};

} // namespace

std::unique_ptr<Model> load(const ModelRequest& request, const DeviceResources& resources,
                            const RuntimeLayout& layout, const LibrarySearch& libraries) {
    const bool on_gpu = resources.device->info().kind == DeviceKind::cuda;
    if (on_gpu && request.precision == Precision::fp16) {
        log::warning("{}: ONNX Runtime does not lower a model to fp16; export it in half precision",
                     request.file.string());
    }
    auto runtime =
        std::make_shared<Runtime>(on_gpu ? prepare_gpu_build(libraries) : layout.cpu_onnxruntime());
    return std::make_unique<OnnxModel>(request, resources, std::move(runtime));
}

} // namespace kernhost::onnx
