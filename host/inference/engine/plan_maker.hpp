#pragma once

#include "inference/engine/run/loaded_plan.hpp"
#include "inference/engine/stored_plan.hpp"

#include <mutex>

namespace kernhost::engine {

/// Gives a model's checked plans for one device: from memory, from a cache, or newly built.
class PlanMaker : Immovable {
public:
    /// Throws as ModelSource does.
    PlanMaker(const ModelRequest& request, DeviceResources resources, RuntimeLayout layout,
              const LibrarySearch& libraries);

    [[nodiscard]] const ModelSource& source() const { return source_; }
    [[nodiscard]] const DeviceResources& resources() const { return resources_; }

    /// `inputs` are one frame's. Any thread may call it, and a plan that is ready is given while
    /// another is being built. Throws graph::Unsupported, or InputError if the shapes do not fit.
    std::shared_ptr<const LoadedPlan> plan_for(std::span<const Shape> inputs, Batching batching);

private:
    class Build;

    std::shared_ptr<const LoadedPlan> ready(const std::string& key);

    ModelSource source_;
    DeviceResources resources_;
    RuntimeLayout layout_;
    Target target_;
    KernelCompiler compiler_;
    PlanCache cache_;

    /// Held while building. It guards the next two.
    std::mutex building_;
    std::shared_ptr<Stream> stream_;
    ConstantStore constants_;

    std::mutex mutex_;
    /// By key, the most recently used first.
    std::list<std::pair<std::string, std::shared_ptr<const LoadedPlan>>> ready_;
};

} // namespace kernhost::engine
