#pragma once

#include "device/cuda/context.hpp"

namespace kernhost::cuda {

/// Built node by node rather than by stream capture, which other threads can break.
class CudaGraph final : public Graph {
public:
    CudaGraph(const SharedContext& context, std::span<const Command> commands);

    void set_arguments(std::size_t index, std::span<const std::byte> arguments) override;
    [[nodiscard]] ExecutableHandle handle() const { return executable_.get(); }

private:
    NodeHandle add_node(const Command& command, ContextHandle context);

    std::vector<Command> commands_;
    std::vector<NodeHandle> nodes_;
    Owned<GraphHandle, &Driver::cuGraphDestroy> graph_;
    Owned<ExecutableHandle, &Driver::cuGraphExecDestroy> executable_;
};

} // namespace kernhost::cuda
