#include "inference/engine/run/tuning.hpp"

#include "core/whole_number.hpp"
#include "device/cpu/cpu_properties.hpp"

#include <algorithm>

namespace kernhost::engine {
namespace {

constexpr std::size_t kernels_for_a_core = 36;
/// The estimate ranks the tilings of a single frame better than those of a batch.
constexpr std::size_t most_for_a_frame = 4;
constexpr std::size_t most_for_a_batch = 10;

std::size_t tilings_to_try(const Plan& plan, Batching batching, DeviceKind device) {
    if (const auto setting = environment_variable("KERNHOST_ENGINE_TILINGS")) {
        if (const auto count = parse_whole_number<std::uint8_t>(*setting).value_or(0)) return count;
        throw InputError("KERNHOST_ENGINE_TILINGS={}: give a number from 1 to 255", *setting);
    }
    if (device == DeviceKind::cpu) return 1;
    std::set<std::string_view> distinct;
    for (const auto& launch : plan.launches) distinct.insert(launch.code.text);
    return std::min(cpu::usable_cores() * kernels_for_a_core / distinct.size(),
                    batching == Batching::single ? most_for_a_frame : most_for_a_batch);
}

} // namespace

Tuning::Tuning(const Plan& plan, const Choices& choices, DeviceKind device) {
    const auto count = tilings_to_try(plan, choices.batching, device);
    for (std::size_t number = 0; count > 1 && number < plan.layout.steps.size(); ++number) {
        const auto& step = plan.layout.steps[number];
        if (step.work != Work::dense) continue;
        const auto problem = dense_problem(plan.layout, step, choices.target);
        for (const auto& tiling :
             likely_tilings(problem, choices.target, usual_frames(choices.batching), count)) {
            candidates_.push_back(
                {number, step.layer, tiling, dense_kernel(plan.layout, step, problem, tiling)});
        }
    }
}

std::vector<const KernelCode*> Tuning::kernels() const {
    std::vector<const KernelCode*> kernels(candidates_.size());
    std::ranges::transform(candidates_, kernels.begin(), [](auto& each) { return &each.code; });
    return kernels;
}

void Tuning::choose(Choices& choices, const LoadedPlan& loaded, TrialRun& trial,
                    const Modules& modules, Device& device) const {
    std::map<std::string_view, double> times;
    std::map<NodeId, double> best;
    for (const auto& [step, layer, tiling, code] : candidates_) {
        if (!times.contains(code.text)) {
            const auto launch = loaded.launch_of(code, modules, device, step, trial.workspace());
            times[code.text] = trial.microseconds(launch);
        }
        const double time = times[code.text];
        if (best.contains(layer) && best[layer] <= time) continue;
        best[layer] = time;
        choices.tilings[layer] = tiling;
    }
}

} // namespace kernhost::engine
