#pragma once

#include "device/cuda/context.hpp"

#include <set>

namespace kernhost::cuda {

/// Built node by node rather than by stream capture, which other threads can break.
class CudaGraph final : public Graph {
public:
    CudaGraph(const SharedContext& context, std::span<const Command> commands);

    void set_arguments(std::size_t index, std::span<const std::byte> arguments) override;
    [[nodiscard]] ExecutableHandle handle() const { return executable_.get(); }

private:
    /// `parents` are the places of the commands that it follows.
    NodeHandle add_node(const Command& command, const std::set<std::size_t>& parents,
                        ContextHandle context);
    NodeHandle add_launch(const Launch& launch, const std::set<std::size_t>& parents);

    std::vector<Command> commands_;
    std::vector<NodeHandle> nodes_;
    Owned<GraphHandle, &Driver::cuGraphDestroy> graph_;
    Owned<ExecutableHandle, &Driver::cuGraphExecDestroy> executable_;
};

} // namespace kernhost::cuda
