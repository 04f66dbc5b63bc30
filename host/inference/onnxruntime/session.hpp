#pragma once

#include "inference/onnxruntime/reference.hpp"
#include "inference/onnxruntime/runtime.hpp"

namespace kernhost::onnx {

/// Whether ONNX Runtime may fuse and replace a model's nodes.
enum class Rewriting : std::uint8_t { all, none };

struct GpuSettings {
    int ordinal = 0;
    std::uintptr_t stream = 0;
    Precision precision = Precision::fp32;
    bool graph = true;
};

/// Arrays bound to a session's inputs and outputs.
struct Binding {
    std::vector<Owned<OrtValue>> values;
    Owned<OrtIoBinding> binding;
    Owned<OrtRunOptions> options;
};

/// One of ONNX Runtime's sessions. Every function throws Error with the runtime's message.
class Session : Immovable {
public:
    Session(std::shared_ptr<const Runtime> runtime, const ModelFile& file,
            const std::optional<GpuSettings>& gpu, Rewriting rewriting = Rewriting::all);

    [[nodiscard]] const ModelInfo& info() const { return info_; }
    [[nodiscard]] bool uses_graphs() const { return uses_graphs_; }

    /// `graph_id` names the CUDA graph that the first run captures; -1 runs with no graph.
    /// With no `outputs`, the runtime allocates them.
    [[nodiscard]] Binding bind(std::span<const Array> inputs, std::span<const Array> outputs,
                               int graph_id) const;
    void run(const Binding& binding) const;
    /// The shapes that the binding's last run gave.
    [[nodiscard]] std::vector<Shape> output_shapes(const Binding& binding) const;
    /// Copies of what that run gave, by name. Only for a session on the CPU.
    [[nodiscard]] std::map<std::string, HostTensor> host_outputs(const Binding& binding) const;

private:
    std::shared_ptr<const Runtime> runtime_;
    Owned<OrtSession> session_;
    Owned<OrtMemoryInfo> memory_;
    ModelInfo info_;
    bool uses_graphs_;
};

} // namespace kernhost::onnx
