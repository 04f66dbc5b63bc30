#include "inference/onnxruntime/reference.hpp"

#include "core/error.hpp"
#include "core/hang_detector.hpp"
#include "inference/onnxruntime/session.hpp"

namespace kernhost::onnx {
namespace {

std::vector<Array> views_of(std::span<const HostTensor> inputs, const ModelInfo& model) {
    if (inputs.size() != model.inputs.size()) {
        throw Error("it takes {} inputs, not {}", model.inputs.size(), inputs.size());
    }
    std::vector<Array> views;
    for (const auto& [shape, dtype, bytes] : inputs) {
        const auto& wanted = model.inputs[views.size()];
        const auto& view = views.emplace_back(nullptr, reinterpret_cast<DevicePtr>(bytes.data()),
                                              shape, contiguous_strides(shape, dtype), dtype);
        if (dtype != wanted.dtype || view.bytes() != bytes.size()) {
            throw Error("'{}' takes {}, but is given {} bytes as {} {}", wanted.name,
                        wanted.dtype.name(), bytes.size(), dtype.name(), shape_text(shape));
        }
    }
    return views;
}

} // namespace

Reference::Reference(const RuntimeLayout& layout, const ModelFile& file) {
    const HangDetector::Excuse loading;
    auto runtime = std::make_shared<Runtime>(layout.cpu_onnxruntime());
    try {
        session_ =
            std::make_shared<Session>(std::move(runtime), file, std::nullopt, Rewriting::none);
    } catch (const Error& error) {
        throw InputError("{}: is not an ONNX model that can be loaded: {}", file.path.string(),
                         std::string_view(error.what()));
    }
}

std::map<std::string, HostTensor> Reference::run(std::span<const HostTensor> inputs) const {
    const HangDetector::Excuse running;
    const auto& model = session_->info();
    try {
        const auto binding = session_->bind(views_of(inputs, model), {}, -1);
        session_->run(binding);
        return session_->host_outputs(binding);
    } catch (const Error& error) {
        throw Error("{}: the model failed on the CPU: {}", model.file.string(),
                    std::string_view(error.what()));
    }
}

} // namespace kernhost::onnx
