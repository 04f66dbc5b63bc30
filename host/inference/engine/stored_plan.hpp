#pragma once

#include "compile/kernel_cache.hpp"
#include "inference/engine/run/modules.hpp"
#include "inference/engine/trust/expectations.hpp"

namespace kernhost::engine {

/// All that is slow to make of a plan. The rest follows from these and the model.
struct StoredPlan {
    Choices choices;
    Modules modules;
    /// Only in a plan that has yet to be checked on its GPU, as one in an app has.
    std::optional<Expectations> expectations;
    /// Why the plan is not to be used, if its check failed.
    std::string refusal;
};

/// A new plan's expectations, and the choices that follow from them. Throws graph::Unsupported.
StoredPlan unchecked_plan(const ModelSource& source, std::span<const Shape> inputs,
                          const Graph& graph, Batching batching, const Target& target,
                          const RuntimeLayout& layout);

/// For the progress bar while its kernels compile.
std::string title_for(const ModelSource& source, Batching batching);

/// `folder` is where an app keeps its plans for one kind of GPU. Throws Error.
void write_for_app(const fs::path& folder, const std::string& key, const StoredPlan& plan);

/// The checked plans of one GPU in the cache folder, and those that the running app has for it.
class PlanCache {
public:
    /// `maker` names the host, the driver and the settings, on which a checked plan depends too.
    PlanCache(const DeviceInfo& device, std::string maker);

    [[nodiscard]] std::optional<StoredPlan> find(const std::string& key) const;
    /// Trouble with the folder only costs a new build, so this does not throw for it.
    void store(const std::string& key, const StoredPlan& plan) const;

private:
    KernelCache cache_;
    std::string maker_;
    std::vector<fs::path> app_folders_;
};

} // namespace kernhost::engine
