#include "device/cuda/cuda_graph.hpp"

#include "device/cuda/cuda_module.hpp"

#include <algorithm>

namespace kernhost::cuda {
namespace {

constexpr std::string_view building = "building a graph";

} // namespace

CudaGraph::CudaGraph(const SharedContext& context, std::span<const Command> commands)
    : commands_(commands.begin(), commands.end()), graph_(context), executable_(context) {
    const auto& driver = context->bind();
    driver.check(driver.cuGraphCreate(graph_.out(), 0), building);
    for (const auto& command : commands_) nodes_.push_back(add_node(command, context->handle()));
    driver.check(driver.cuGraphInstantiate(executable_.out(), graph_.get(), nullptr, nullptr, 0),
                 building);
}

NodeHandle CudaGraph::add_node(const Command& command, ContextHandle context) {
    const auto& driver = graph_.driver();
    const NodeHandle* after = nodes_.empty() ? nullptr : &nodes_.back();
    const std::size_t after_count = nodes_.empty() ? 0 : 1;
    NodeHandle node = nullptr;
    Result result = success;
    if (const auto* launch = std::get_if<Launch>(&command)) {
        const bool overlaps = launch->starts_early && after != nullptr &&
                              std::holds_alternative<Launch>(commands_[nodes_.size() - 1]) &&
                              driver.cuGraphAddDependencies_v2 != nullptr;
        result = driver.cuGraphAddKernelNode(&node, graph_.get(), after, overlaps ? 0 : after_count,
                                             &DriverLaunch(*launch).params());
        if (const ProgrammaticEdge edge; overlaps && result == success) {
            result = driver.cuGraphAddDependencies_v2(graph_.get(), after, &node, &edge, 1);
        }
    } else if (const auto* copy = std::get_if<Copy>(&command)) {
        const auto side = [&](DevicePtr address, std::size_t pitch) {
            return Copy3DSide{.device = address,
                              .pitch = copy->rows > 1 ? pitch : copy->row_bytes,
                              .rows = copy->rows};
        };
        const Copy3DParams params{.source = side(copy->source, copy->source_pitch),
                                  .destination = side(copy->destination, copy->destination_pitch),
                                  .row_bytes = copy->row_bytes,
                                  .rows = copy->rows};
        result =
            driver.cuGraphAddMemcpyNode(&node, graph_.get(), after, after_count, &params, context);
    } else {
        const auto& fill = std::get<Fill>(command);
        const FillNodeParams params{.destination = fill.destination,
                                    .pitch = fill.pitch,
                                    .value = fill.value,
                                    .element_bytes = fill.value_bytes,
                                    .width = fill.bytes / fill.value_bytes,
                                    .height = fill.rows};
        result =
            driver.cuGraphAddMemsetNode(&node, graph_.get(), after, after_count, &params, context);
    }
    driver.check(result, building);
    return node;
}

void CudaGraph::set_arguments(std::size_t index, std::span<const std::byte> arguments) {
    auto& launch = std::get<Launch>(commands_.at(index));
    if (std::ranges::equal(launch.arguments, arguments)) return;
    launch.arguments.assign(arguments.begin(), arguments.end());
    const auto& driver = graph_.driver();
    driver.check(driver.cuGraphExecKernelNodeSetParams(executable_.get(), nodes_[index],
                                                       &DriverLaunch(launch).params()),
                 "updating a graph");
}

} // namespace kernhost::cuda
