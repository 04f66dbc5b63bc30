#include "device/cuda/cuda_graph.hpp"

#include "core/error.hpp"
#include "device/cuda/cuda_module.hpp"

#include <algorithm>

namespace kernhost::cuda {
namespace {

constexpr std::string_view building = "building a graph";

/// The places of the commands that the one at `place` follows. `ends` are the earlier commands
/// that nothing follows yet.
std::set<std::size_t> parents_of(const Command& command, std::size_t place,
                                 const std::set<std::size_t>& ends) {
    const auto* launch = std::get_if<Launch>(&command);
    if (launch == nullptr || launch->follows.empty()) return ends;
    std::set<std::size_t> parents;
    for (const auto distance : launch->follows) {
        if (distance == 0 || distance > place) {
            throw Error("command {} of a graph cannot follow the one {} places before it", place,
                        distance);
        }
        parents.insert(place - distance);
    }
    return parents;
}

} // namespace

CudaGraph::CudaGraph(const SharedContext& context, std::span<const Command> commands)
    : commands_(commands.begin(), commands.end()), graph_(context), executable_(context) {
    const auto& driver = context->bind();
    driver.check(driver.cuGraphCreate(graph_.out(), 0), building);
    std::set<std::size_t> ends;
    for (const auto& command : commands_) {
        const auto parents = parents_of(command, nodes_.size(), ends);
        for (const auto parent : parents) ends.erase(parent);
        ends.insert(nodes_.size());
        nodes_.push_back(add_node(command, parents, context->handle()));
    }
    driver.check(driver.cuGraphInstantiate(executable_.out(), graph_.get(), nullptr, nullptr, 0),
                 building);
}

NodeHandle CudaGraph::add_launch(const Launch& launch, const std::set<std::size_t>& parents) {
    const auto& driver = graph_.driver();
    const bool may_overlap = launch.starts_early && driver.cuGraphAddDependencies_v2 != nullptr;
    std::vector<NodeHandle> awaited;
    std::vector<NodeHandle> overlapped;
    for (const auto parent : parents) {
        const bool overlaps = may_overlap && std::holds_alternative<Launch>(commands_[parent]);
        (overlaps ? overlapped : awaited).push_back(nodes_[parent]);
    }
    NodeHandle node = nullptr;
    driver.check(driver.cuGraphAddKernelNode(&node, graph_.get(), awaited.data(), awaited.size(),
                                             &DriverLaunch(launch).params()),
                 building);
    for (const ProgrammaticEdge edge; const auto& parent : overlapped) {
        driver.check(driver.cuGraphAddDependencies_v2(graph_.get(), &parent, &node, &edge, 1),
                     building);
    }
    return node;
}

NodeHandle CudaGraph::add_node(const Command& command, const std::set<std::size_t>& parents,
                               ContextHandle context) {
    if (const auto* launch = std::get_if<Launch>(&command)) return add_launch(*launch, parents);
    const auto& driver = graph_.driver();
    std::vector<NodeHandle> after;
    after.reserve(parents.size());
    for (const auto parent : parents) after.push_back(nodes_[parent]);
    NodeHandle node = nullptr;
    Result result = success;
    if (const auto* copy = std::get_if<Copy>(&command)) {
        const auto side = [&](DevicePtr address, std::size_t pitch) {
            return Copy3DSide{.device = address,
                              .pitch = copy->rows > 1 ? pitch : copy->row_bytes,
                              .rows = copy->rows};
        };
        const Copy3DParams params{.source = side(copy->source, copy->source_pitch),
                                  .destination = side(copy->destination, copy->destination_pitch),
                                  .row_bytes = copy->row_bytes,
                                  .rows = copy->rows};
        result = driver.cuGraphAddMemcpyNode(&node, graph_.get(), after.data(), after.size(),
                                             &params, context);
    } else {
        const auto& fill = std::get<Fill>(command);
        const FillNodeParams params{.destination = fill.destination,
                                    .pitch = fill.pitch,
                                    .value = fill.value,
                                    .element_bytes = fill.value_bytes,
                                    .width = fill.bytes / fill.value_bytes,
                                    .height = fill.rows};
        result = driver.cuGraphAddMemsetNode(&node, graph_.get(), after.data(), after.size(),
                                             &params, context);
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
