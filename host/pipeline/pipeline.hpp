#pragma once

#include "pipeline/model_stage.hpp"
#include "pipeline/schedule.hpp"

namespace kernhost {

/// What a pipeline's scripts are loaded with.
struct PipelineParts {
    std::shared_ptr<Context> context;
    std::shared_ptr<Snapshot> snapshot;
    std::vector<std::shared_ptr<PipelineModel>> models;
    std::vector<SourceSpec> sources;
};

/// Turns one pipeline's scripts into stages. The bindings implement it.
class ScriptLoader : Immovable {
public:
    virtual ~ScriptLoader() = default;

    /// Imports the script, checks its params and runs its set-up. Throws InputError.
    virtual std::unique_ptr<Stage> load(const ScriptSpec& script) = 0;
};

using MakeScriptLoader = std::function<std::unique_ptr<ScriptLoader>(const PipelineParts&)>;

struct PipelineOptions {
    /// Two are enough to keep a GPU busy while the host finishes one frame and starts the next.
    std::size_t lanes = 2;
    bool replay = true;
    bool download_pictures = false;
};

/// One loaded version of a pipeline: its files, stages, models and lanes.
class Pipeline : Immovable {
public:
    /// Loads and compiles everything. Throws InputError.
    Pipeline(const PipelineSpec& spec, std::shared_ptr<Context> context,
             const MakeScriptLoader& make_loader, const PipelineOptions& options);
    ~Pipeline();

    [[nodiscard]] Context& context() const { return *parts_.context; }
    [[nodiscard]] std::string version() const { return parts_.snapshot->hash(); }
    [[nodiscard]] const std::vector<std::unique_ptr<Lane>>& lanes() const { return lanes_; }
    [[nodiscard]] const ScheduleCounts& counts() const { return schedule_.counts(); }

    /// Queues all the work for `frames` on an idle lane. One thread at a time may call it.
    std::unique_ptr<Batch> submit(Lane& lane, std::vector<Frame> frames);
    /// Waits for that work, on any thread. The lane is idle once the batch is destroyed.
    static void wait(Batch& batch);

private:
    void add_stages(const std::vector<StageSpec>& stages);

    PipelineParts parts_;
    std::unique_ptr<ScriptLoader> loader_;
    Schedule schedule_;
    std::vector<std::unique_ptr<Lane>> lanes_;
};

} // namespace kernhost
