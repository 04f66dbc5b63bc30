#include "inference/engine/plan/plan.hpp"

#include <algorithm>
#include <array>

namespace kernhost::engine {
namespace {

constexpr std::int64_t region_alignment = 256;
constexpr std::size_t most_launches = 5000;

/// For each launch, whether each earlier one is sure to have ended when it starts.
using Ancestry = std::vector<std::vector<bool>>;

Ancestry order_launches(Plan& plan) {
    Ancestry ancestry;
    std::vector<std::vector<std::size_t>> writers(plan.layout.regions.size());
    for (std::size_t step = 0; step < plan.launches.size(); ++step) {
        auto& [code, needs] = plan.launches[step];
        const auto own = plan.layout.steps[step].destination.region;
        std::set<std::size_t, std::greater<>> wanted;
        for (const auto region : code.pointers) {
            // Pieces of an output are written side by side, unless one is a copy of another.
            const auto& copied = plan.layout.homes[plan.layout.steps[step].result];
            const bool only_writes =
                plan.layout.is_home(plan.layout.steps[step]) || !copied || copied->region != own;
            if (region != own || !only_writes)
                wanted.insert(writers[region].begin(), writers[region].end());
        }
        // In a graph, only the first launch waits for what came before the model.
        if (wanted.empty() && step > 0) wanted.insert(0);
        auto& ended = ancestry.emplace_back(step);
        for (const auto earlier : wanted) {
            if (ended[earlier]) continue;
            needs.push_back(earlier);
            ended[earlier] = true;
            for (std::size_t each = 0; each < earlier; ++each) {
                if (ancestry[earlier][each]) ended[each] = true;
            }
        }
        writers[own].push_back(step);
    }
    return ancestry;
}

/// A tensor takes over memory only from tensors whose readers it waits for anyway.
void share_scratch(Plan& plan, const Ancestry& ancestry) {
    const auto& regions = plan.layout.regions;
    std::vector<std::vector<std::size_t>> users(regions.size());
    for (std::size_t step = 0; step < plan.launches.size(); ++step) {
        for (const auto region : plan.launches[step].code.pointers) users[region].push_back(step);
    }
    const auto size_of = [&](std::size_t region) -> std::size_t {
        return rounded_up(static_cast<std::int64_t>(regions[region].frame_bytes), region_alignment);
    };
    plan.offsets.resize(regions.size());
    std::multimap<std::size_t, std::size_t> placed;
    for (std::size_t step = 0; step < plan.launches.size(); ++step) {
        const auto region = plan.layout.steps[step].destination.region;
        if (regions[region].kind != Region::Kind::scratch) continue;
        const auto has_ended = [&](std::size_t user) {
            return user < step && ancestry[step][user];
        };
        std::size_t offset = 0;
        for (const auto [start, other] : placed) {
            if (start >= offset + size_of(region)) break;
            if (std::ranges::all_of(users[other], has_ended)) continue;
            offset = std::max(offset, start + size_of(other));
        }
        placed.emplace(offset, region);
        plan.offsets[region] = offset;
        plan.scratch_bytes = std::max(plan.scratch_bytes, offset + size_of(region));
    }
}

} // namespace

Plan::Plan(std::shared_ptr<const Graph> planned, Choices& choices)
    : graph(std::move(planned)), layout(*graph, choices.target, choices.precision, choices.wide) {
    if (choices.batching == Batching::batches) layout.join_tails();
    if (layout.steps.size() > most_launches) {
        throw graph::Unsupported("from {} on, it needs more than {} kernels", origin(most_launches),
                                 most_launches);
    }
    for (const auto& step : layout.steps) {
        if (step.work != Work::dense) {
            launches.push_back({plain_kernel(layout, step)});
            continue;
        }
        const auto problem = dense_problem(layout, step, choices.target);
        if (!choices.tilings.contains(step.layer)) {
            choices.tilings[step.layer] =
                likely_tilings(problem, choices.target, usual_frames(choices.batching), 1).at(0);
        }
        launches.push_back({dense_kernel(layout, step, problem, choices.tilings[step.layer])});
    }
    share_scratch(*this, order_launches(*this));
}

std::vector<const KernelCode*> Plan::kernels() const {
    std::vector<const KernelCode*> kernels(launches.size());
    std::ranges::transform(launches, kernels.begin(), [](auto& each) { return &each.code; });
    return kernels;
}

std::string Plan::description(std::size_t step) const {
    constexpr std::array kinds{"elementwise", "",     "product", "reduction", "top k",
                               "suppression", "pools"};
    constexpr std::array maths{"fp32", "tf32", "fp16", "fp16"};
    const auto& [work, layer, result, destination, math, weights, front] = layout.steps[step];
    if (work != Work::dense) {
        return formatted("{}, {} {}", std::string_view(kinds.at(static_cast<std::size_t>(work))),
                         destination.dtype.name(), shape_text((*graph)[result].shape));
    }
    const DenseShape shape(*graph, front ? front->layer : layer);
    const auto& own = (*graph)[layer].shape;
    const auto what = (*graph)[layer].is<graph::MatMul>()
                          ? formatted("product of {}", counted(shape.width, "row"))
                          : formatted("{}x{} convolution at {}x{}", shape.window.size[1],
                                      shape.window.size[0], own[3], own[2]);
    return formatted("{}{}, {} to {} channels, in {}", what,
                     std::string_view(front ? " and a 1x1" : ""), shape.inputs, shape.outputs,
                     std::string_view(maths.at(static_cast<std::size_t>(math))));
}

} // namespace kernhost::engine
