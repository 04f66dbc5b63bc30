#include "inference/engine/plan_maker.hpp"

#include "core/cache_folder.hpp"
#include "core/hang_detector.hpp"
#include "core/log.hpp"
#include "device/debug_mode.hpp"
#include "inference/engine/run/tuning.hpp"
#include "inference/engine/trust/check.hpp"

#include <algorithm>

namespace kernhost::engine {
namespace {

constexpr std::size_t most_ready_plans = 64;
constexpr std::size_t kernels_in_a_cpu_module = 8;

KernelCompiler compiler_for(const Compiler& own, DeviceInfo device, const Target& target,
                            const LibrarySearch& libraries) {
    if (device.kind == DeviceKind::cpu) return {own, CodeForm::native, kernels_in_a_cpu_module};
    if (device.architecture == target.architecture) return {own};
    device.architecture = target.architecture;
    return {Compiler(device, libraries, cache_folder()), CodeForm::ptx};
}

/// All that a checked plan depends on besides its model.
std::string maker_of(const DeviceInfo& device, const Target& target, const RuntimeLayout& layout) {
    return formatted("{} {} {} {} {} {} {}", layout.root.native(),
                     fs::file_size(layout.host_library()), device.name, device.driver_version,
                     target.architecture, debug_mode(),
                     environment_variable("KERNHOST_ENGINE_TILINGS").value_or(""));
}

/// The earliest of the stored tensors that this node reads, and of those that they read.
NodeId shortly_before(const Plan& plan, NodeId id) {
    auto first = id;
    std::vector<std::pair<NodeId, int>> waiting{{id, 2}};
    std::set<NodeId> seen;
    while (!waiting.empty()) {
        const auto [node, left] = waiting.back();
        waiting.pop_back();
        for (const auto input : (*plan.graph)[node].inputs) {
            const bool is_stored = plan.layout.fusion.stored[input];
            if (is_stored) first = std::min(first, input);
            if (left > int{is_stored} && seen.insert(input).second) {
                waiting.emplace_back(input, left - int{is_stored});
            }
        }
    }
    return first;
}

} // namespace

/// One plan's way from the model to the device.
class PlanMaker::Build {
public:
    Build(PlanMaker& maker, std::span<const Shape> inputs, Batching batching, std::string key)
        : maker_(maker), source_(maker.source_), inputs_(inputs), batching_(batching),
          key_(std::move(key)), graph_(source_.graph_for(inputs)) {}

    std::shared_ptr<const LoadedPlan> run() {
        if (!take_stored()) {
            stored_ = unchecked_plan(source_, inputs_, *graph_, batching_, maker_.target_,
                                     maker_.layout_);
            if (maker_.resources_.device->info().kind == DeviceKind::cuda) {
                stored_.choices.target = maker_.compiler_.within_reach(maker_.target_);
            }
            compile_and_tune();
        }
        if (!stored_.expectations) return loaded_;

        // What drifts is first widened from that place on, and then everything is.
        auto mismatch = check();
        for (int attempt = 0; mismatch && attempt < 2 && stored_.choices.wide.from > 0; ++attempt) {
            log::info("{}: {} in {}, so {} layers stay in fp32", source_.name(), mismatch->message,
                      std::string_view(source_.precision() == Precision::fp16 ? "halves" : "tf32"),
                      std::string_view(attempt == 0 ? "the following" : "all"));
            stored_.choices.wide.from = attempt == 0 ? shortly_before(*plan_, mismatch->node) : 0;
            stored_.choices.tilings.clear();
            compile_and_tune();
            mismatch = check();
        }
        stored_.expectations.reset();
        stored_.modules = mismatch ? Modules() : stored_.modules.only_for(plan_->kernels());
        if (mismatch) stored_.refusal = mismatch->message + ", even in fp32";
        maker_.cache_.store(key_, stored_);
        if (mismatch) throw graph::Unsupported("{}", stored_.refusal);
        return loaded_;
    }

private:
    bool take_stored() {
        auto found = maker_.cache_.find(key_);
        if (!found) return false;
        if (!found->refusal.empty()) throw graph::Unsupported("{}", found->refusal);
        plan_.emplace(graph_, found->choices);
        const auto is_there = [&](auto* code) { return found->modules.find(*code).has_value(); };
        if (!std::ranges::all_of(plan_->kernels(), is_there)) return false;
        stored_ = std::move(*found);
        load();
        return true;
    }

    void compile_and_tune() {
        auto& device = *maker_.resources_.device;
        plan_.emplace(graph_, stored_.choices);
        const Tuning tuning(*plan_, stored_.choices, device.info().kind);
        auto kernels = plan_->kernels();
        std::ranges::copy(tuning.kernels(), std::back_inserter(kernels));
        maker_.compiler_.compile(kernels, stored_.modules, title_for(source_, batching_));
        load();
        if (tuning.kernels().empty()) return;
        {
            auto trial = trial_of(usual_frames(batching_));
            for (std::size_t step = 0; step < plan_->launches.size(); ++step) trial.run(step);
            tuning.choose(stored_.choices, *loaded_, trial, stored_.modules, device);
        }
        plan_.emplace(graph_, stored_.choices);
        load();
    }

    void load() {
        loaded_ = std::make_shared<LoadedPlan>(*plan_, stored_.modules, *maker_.resources_.device,
                                               maker_.constants_, *maker_.stream_);
    }

    TrialRun trial_of(std::int64_t frames) {
        return {*loaded_, maker_.resources_, maker_.stream_,
                probe_inputs(source_.file().info(), inputs_, *graph_), frames};
    }

    std::optional<Mismatch> check() {
        auto trial = trial_of(batching_ == Batching::single ? 1 : 2);
        return first_mismatch(*plan_, *loaded_, trial, *stored_.expectations);
    }

    PlanMaker& maker_;
    const ModelSource& source_;
    std::span<const Shape> inputs_;
    Batching batching_;
    std::string key_;
    std::shared_ptr<const Graph> graph_;
    StoredPlan stored_;
    std::optional<Plan> plan_;
    std::shared_ptr<const LoadedPlan> loaded_;
};

PlanMaker::PlanMaker(const ModelRequest& request, DeviceResources resources, RuntimeLayout layout,
                     const LibrarySearch& libraries)
    : source_(request), resources_(std::move(resources)), layout_(std::move(layout)),
      target_(target_of(*resources_.device)),
      compiler_(compiler_for(*request.compiler, resources_.device->info(), target_, libraries)),
      cache_(resources_.device->info(), maker_of(resources_.device->info(), target_, layout_)),
      stream_(resources_.device->make_stream()), constants_(resources_) {}

std::shared_ptr<const LoadedPlan> PlanMaker::ready(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(ready_, key, &decltype(ready_)::value_type::first);
    if (found == ready_.end()) return nullptr;
    ready_.splice(ready_.begin(), ready_, found);
    return found->second;
}

std::shared_ptr<const LoadedPlan> PlanMaker::plan_for(std::span<const Shape> inputs,
                                                      Batching batching) {
    const auto key = source_.key_for(inputs, batching);
    if (auto plan = ready(key)) return plan;
    const HangDetector::Pause building;
    const std::scoped_lock turn(building_);
    if (auto plan = ready(key)) return plan;
    auto plan = Build(*this, inputs, batching, key).run();
    const std::scoped_lock lock(mutex_);
    ready_.emplace_front(key, plan);
    if (ready_.size() > most_ready_plans) ready_.pop_back();
    return plan;
}

} // namespace kernhost::engine
