#pragma once

#include "inference/engine/run/loaded_plan.hpp"
#include "inference/onnxruntime/reference.hpp"

namespace kernhost::engine {

/// A plan with memory of its own, outside any pipeline, to check it and to time it.
class TrialRun : Immovable {
public:
    /// Each of the frames gets `inputs`.
    TrialRun(const LoadedPlan& plan, const DeviceResources& resources,
             std::shared_ptr<Stream> stream, std::span<const HostTensor> inputs,
             std::int64_t frames);
    ~TrialRun();

    [[nodiscard]] const Workspace& workspace() const { return workspace_; }
    [[nodiscard]] const Launch& launch(std::size_t step) const;

    /// These wait for their work.
    void run(std::size_t step);
    [[nodiscard]] std::vector<std::byte> read(DevicePtr address, std::size_t size);
    void write(DevicePtr address, std::span<const std::byte> bytes);
    /// What the launch takes when it follows another in a graph.
    [[nodiscard]] double microseconds(Launch launch);

private:
    std::shared_ptr<Device> device_;
    std::shared_ptr<Stream> stream_;
    Workspace workspace_;
    std::vector<Operation> operations_;
};

} // namespace kernhost::engine
