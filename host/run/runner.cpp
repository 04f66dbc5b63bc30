#include "run/runner.hpp"

#include "core/log.hpp"
#include "run/flow/finisher.hpp"
#include "run/flow/monitor.hpp"
#include "run/flow/scheduler.hpp"
#include "run/flow/source_readers.hpp"

namespace kernhost {
namespace {

void log_counts(const Pipeline& pipeline) {
    const auto& counts = pipeline.counts();
    const auto& resources = pipeline.context().resources;
    log::debug("stage calls: {}, recordings: {}, replays: {}, device allocations: {}",
               counts.stage_calls, counts.recordings, counts.replays,
               resources.memory->device_allocations() + resources.pinned->device_allocations());
}

} // namespace

void run_pipeline(Versions& versions, Feeds feeds, SinkList sinks, RunControl& control) {
    RunState run(versions, feeds, sinks, control);

    // A frame passes these four in order, each on a thread of its own. The readers decode it into
    // `run.decoded`. The scheduler queues its stages on a lane, in a batch. The finisher waits for
    // that lane and collects the frame's result. The writer gives the result to the sinks.
    SourceReaders readers(run);
    Scheduler scheduler(run);
    ResultWriter writer(run);
    Finisher finisher(run, writer);

    const Monitor monitor(run);
    {
        const std::jthread monitoring([&](const std::stop_token& stop) { monitor.work(stop); });
        const std::jthread writing([&] { writer.work(); });
        const std::jthread finishing([&] {
            run.abandon_on_error([&] { finisher.work(); });
            run.lanes.end_submitting();
            writer.end_results();
        });
        const std::jthread reading([&] { run.abandon_on_error([&] { readers.work(); }); });
        run.abandon_on_error([&] { scheduler.work(); });
        run.lanes.end_submitting();
    }
    writer.finish_sinks();

    // After a failure, the state may have seen a frame that has no results.
    if (!run.is_abandoned()) run.abandon_on_error([&] { scheduler.take_last_checkpoint(); });
    run.checkpoints.pass_on_those_ready();
    run.errors.log_last_fault();
    monitor.report_figures();
    run.throw_first_failure();
    log_counts(*versions.running());
}

} // namespace kernhost
