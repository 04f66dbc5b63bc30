#include "pipeline/runner.hpp"

#include "core/bounded_queue.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "pipeline/application/pushed_picture.hpp"
#include "pipeline/error_policy.hpp"
#include "pipeline/frame_queues.hpp"
#include "pipeline/record.hpp"
#include "pipeline/run_trace.hpp"

#include <algorithm>

namespace kernhost {
namespace {

using Feeds = std::span<const std::unique_ptr<Feed>>;
using Step = RunTrace::Step;
using Sinks = std::span<const std::unique_ptr<Sink>>;

constexpr std::size_t results_ahead = 16;
/// Further files, as when a shell expands *.jpg, wait for an earlier one to end.
constexpr std::size_t max_file_readers = 64;
/// In hang timeouts: the first frames load libraries and tune models.
constexpr double first_frames_allowance = 4;
constexpr std::chrono::milliseconds monitor_interval{50};
constexpr int intervals_between_figures = 10;

bool is_live(const std::unique_ptr<Feed>& feed) { return feed->summary().live; }

class Run {
public:
    Run(Versions& versions, Feeds feeds, Sinks sinks, RunControl& control, std::size_t lanes)
        : versions_(versions), feeds_(feeds), sinks_(sinks), control_(control),
          lanes_allowance_(std::max(1.0, static_cast<double>(lanes) / 2)),
          errors_(versions, std::ranges::any_of(feeds, is_live)),
          checkpoints_(feeds, sinks, control.keep_checkpoint), decoded_(feeds.size()),
          idle_lanes_(lanes), in_flight_(lanes) {
        for (std::size_t lane = 0; lane < lanes; ++lane) idle_lanes_.push(lane);
    }

    void to_the_end() {
        {
            const std::jthread monitoring([&](const std::stop_token& stop) { monitor(stop); });
            const std::jthread writer([&] { write_results(); });
            const std::jthread finisher([&] {
                guarded(&Run::finish_batches);
                in_flight_.close();
                results_.close();
            });
            const std::jthread reading([&] { guarded(&Run::read_sources); });
            guarded(&Run::submit_frames);
            in_flight_.close();
        }
        for (const auto& sink : sinks_) {
            try {
                sink->finish();
            } catch (...) {
                note_failure();
            }
        }
        // After a failure, the state may have seen a frame that has no results.
        if (!abandoned_) guarded(&Run::take_last_checkpoint);
        checkpoints_.pass_on_those_ready();
        errors_.log_last_fault();
        report_figures();
        if (failure_) std::rethrow_exception(failure_);
    }

private:
    void guarded(void (Run::*work)()) {
        try {
            (this->*work)();
        } catch (...) {
            abandon();
        }
    }

    /// Stops what feeds the part that has failed; what it has already passed on is finished.
    void abandon() {
        note_failure();
        abandoned_ = true;
        decoded_.close();
        idle_lanes_.close();
    }

    /// Returns whether the exception being handled is the run's first.
    bool note_failure() {
        std::unique_lock lock(mutex_);
        const bool is_first = !failure_;
        if (is_first) failure_ = std::current_exception();
        lock.unlock();
        // A fault shows first in whichever call comes next, and then in all of them.
        try {
            std::ignore = versions_.running()->context().default_queue.stream()->idle();
        } catch (const Error& fault) {
            if (!faulted_.exchange(true)) control_.report(Fault{fault.what()});
        }
        return is_first;
    }

    template <class... Details> void trace(const Details&... details) const {
        if (control_.trace != nullptr) control_.trace->add(details...);
    }

    void read_sources() {
        std::vector<std::jthread> readers;
        std::vector<std::size_t> files;
        for (std::size_t source = 0; source < feeds_.size(); ++source) {
            if (feeds_[source]->needs_own_reader()) {
                readers.emplace_back([this, source] { read(source); });
            } else {
                files.push_back(source);
            }
        }
        std::atomic<std::size_t> taken = 0;
        for (auto left = std::min(files.size(), max_file_readers); left > 0; --left) {
            readers.emplace_back([&] {
                for (auto next = taken++; next < files.size(); next = taken++) read(files[next]);
            });
        }
        readers.clear();
    }

    void read(std::size_t source) {
        const std::function<bool()> stopping = [&] { return control_.stop || abandoned_; };
        auto& feed = *feeds_[source];
        try {
            for (auto start = RunTrace::now(); auto frame = feed.next(stopping);
                 start = RunTrace::now()) {
                trace(Step::read, start, source, frame->index);
                if (feed.is_paced()) decoded_.offer_core();
                if (!feed.summary().live) {
                    while (std::ranges::any_of(sinks_, &Sink::is_behind) && !stopping()) {
                        std::this_thread::sleep_for(monitor_interval / 5);
                    }
                    decoded_.push(std::move(*frame));
                } else if (decoded_.push_live(std::move(*frame))) {
                    feed.note_drop();
                }
            }
        } catch (const std::exception& error) {
            // The other sources go on. Only the first failure is thrown, so later ones are logged.
            if (!note_failure()) log::error("{}", std::string_view(error.what()));
        }
        decoded_.end(source);
    }

    void submit_frames() {
        // The lane first: while it is awaited, the batch grows.
        while (const auto lane = idle_lanes_.pop()) {
            versions_.await_failed_version();
            auto frames = decoded_.take(versions_.running()->batch_rules());
            if (frames.empty() || abandoned_) return;
            errors_.roll_back_after_fault();
            for (auto& frame : frames) {
                frame.wants_preview = control_.attention.wants_preview(frame.source->number);
                if (frame.pushed)
                    frame.pushed->begin(versions_.running()->lanes()[*lane]->stream());
            }
            submit_together_or_singly(*lane, std::move(frames));
            const std::scoped_lock turn(versions_.turns());
            checkpoints_.take_if_due(*versions_.running());
        }
    }

    /// A version that has just begun may be unable to take together what the last one could.
    void submit_together_or_singly(std::size_t lane, std::vector<Frame> frames) {
        std::size_t taken = 1;
        if (auto tried = versions_.try_candidate(lane, frames)) {
            taken = tried->batch->size();
            ++batches_under_way_;
            errors_.passed(*tried->batch);
            checkpoints_.note_submitted(tried->batch->frames());
            in_flight_.push(std::move(*tried));
        } else if (versions_.running()->batch_rules().allows(frames)) {
            submit(lane, std::move(frames));
            return;
        } else {
            submit(lane, {frames.front()});
        }
        for (const auto& frame : std::span(frames).subspan(taken)) {
            if (const auto other = idle_lanes_.pop()) submit(*other, {frame});
        }
    }

    void take_last_checkpoint() {
        const std::scoped_lock turn(versions_.turns());
        checkpoints_.take_last(*versions_.running());
    }

    void submit(std::size_t lane, std::vector<Frame> frames) {
        const auto start = RunTrace::now();
        ++batches_under_way_;
        const bool goes_alone = control_.trace != nullptr && control_.trace->stage_by_stage();
        const std::scoped_lock turn(versions_.turns());
        const auto pipeline = versions_.running();
        auto& context = pipeline->context();
        auto batch = std::make_unique<Batch>(context, *pipeline->lanes()[lane], std::move(frames));
        for (auto& frame : batch->frames()) frame.fell_back = versions_.fell_back();
        if (goes_alone || control_.attention.wants_stage_times()) {
            batch->timer.emplace(context.device(), batch->lane().stream());
        }
        try {
            const auto task = watch(*batch, "a stage");
            pipeline->submit(*batch);
            errors_.passed(*batch);
        } catch (const std::exception& error) {
            {
                // If the device has faulted this throws, and the frames are left to the next
                // worker.
                const auto task = watch(*batch, "a kernel");
                Pipeline::abandon(*batch);
                pipeline->wait(*batch);
            }
            if (!errors_.failed(*pipeline, *batch, error.what())) {
                if (errors_.any_passed()) in_flight_.push({pipeline, lane, std::move(batch)});
                throw;
            }
        }
        checkpoints_.note_submitted(batch->frames());
        trace(Step::submit, start, lane, batch->frames());
        if (goes_alone) batch->lane().done().synchronize();
        in_flight_.push({pipeline, lane, std::move(batch)});
    }

    HangDetector::Task watch(const Batch& batch, std::string_view what) {
        const auto allowance = lanes_allowance_ * frame_allowance(batch.size()) *
                               (any_finished_ ? 1 : first_frames_allowance);
        const auto& frame = batch.frames().front();
        return {control_.hangs, [allowance](double timeouts) { return timeouts > allowance; },
                [what, index = frame.index, source = frame.source] {
                    return formatted("{} on frame {} of {}", what, index, source->spec.name);
                },
                true};
    }

    void finish_batches() {
        std::vector<FrameResult> results;
        while (auto next = in_flight_.pop()) {
            auto& [pipeline, lane, batch] = *next;
            const auto start = RunTrace::now();
            // While the device works, which also brings the code for the rest into the caches.
            std::ranges::transform(batch->frames(), std::back_inserter(results), begin_result);
            {
                const auto task = watch(*batch, "a kernel");
                pipeline->wait(*batch);
            }
            any_finished_ = true;
            const bool comes_too_late = stopped_by_fault_;
            if (!comes_too_late) answer_faults(pipeline, *batch);
            note_times(*pipeline, *batch, lane, start);
            for (auto result = results.begin(); const auto& frame : batch->frames()) {
                if (frame.pushed) frame.pushed->give_back();
                if (frame.faulted) *result = begin_result(frame); // It has lost its picture.
                finish_result(*result++, frame);
            }
            // As after a stage's exception, no later frame gets a record.
            if (comes_too_late) results.clear();
            batch.reset();
            pipeline.reset();
            const bool is_idle = --batches_under_way_ == 0 && unwritten_ == 0;
            idle_lanes_.push(lane);
            for (auto& result : results) {
                if (is_idle) {
                    write(result); // Waking the writer would take longer than most writes do.
                } else {
                    ++unwritten_;
                    results_.push(std::move(result));
                }
            }
            results.clear();
        }
    }

    void answer_faults(const std::shared_ptr<Pipeline>& pipeline, Batch& batch) {
        try {
            if (const auto reason = errors_.faulted(pipeline, batch)) throw Error("{}", *reason);
        } catch (const Error&) {
            stopped_by_fault_ = true;
            abandon();
        }
    }

    void note_times(const Pipeline& pipeline, const Batch& batch, std::size_t lane,
                    RunTrace::Time awaited_since) {
        const auto stages = batch.timer ? pipeline.stage_times(batch) : decltype(times_){};
        trace(Step::wait, awaited_since, lane, batch.frames(), stages);
        if (stages.empty()) return;
        const std::scoped_lock lock(mutex_);
        for (const auto& [name, time] : stages) times_[name] = time;
    }

    void write_results() {
        for (; const auto result = results_.pop(); --unwritten_) write(*result);
    }

    void write(const FrameResult& result) {
        if (outputs_failed_) return;
        const auto start = RunTrace::now();
        try {
            for (const auto& sink : sinks_) sink->write(result);
            checkpoints_.note_written(result);
            trace(Step::write, start, result.source, result.index);
        } catch (...) {
            outputs_failed_ = true;
            abandon();
        }
    }

    void monitor(const std::stop_token& stop) {
        std::mutex unused;
        std::unique_lock lock(unused);
        std::condition_variable_any timer;
        for (int turn = 1; !stop.stop_requested(); ++turn) {
            timer.wait_for(lock, stop, monitor_interval, [] { return false; });
            if (control_.stop || abandoned_) {
                for (const auto& feed : feeds_) feed->interrupt();
            }
            checkpoints_.pass_on_those_ready();
            if (turn == intervals_between_figures) {
                turn = 0;
                report_figures();
            }
        }
    }

    void report_figures() {
        Figures figures{.dropped_frames = decoded_.dropped_frames(),
                        .stage_errors = errors_.errors_by_stage()};
        for (const auto& feed : feeds_) figures.health.push_back(feed->health());
        for (const auto& sink : sinks_) figures.lost_frames.merge(sink->losses());
        {
            const std::scoped_lock lock(mutex_);
            figures.stage_times = times_;
        }
        control_.report(figures);
    }

    Versions& versions_;
    Feeds feeds_;
    Sinks sinks_;
    RunControl& control_;
    /// Batches in flight share the device, so each takes longer.
    double lanes_allowance_;
    ErrorPolicy errors_;
    Checkpointer checkpoints_;

    FrameQueues decoded_;
    BoundedQueue<std::size_t> idle_lanes_;
    BoundedQueue<InFlight> in_flight_;
    BoundedQueue<FrameResult> results_{results_ahead};

    std::atomic<std::size_t> batches_under_way_ = 0;
    /// Those that the writer has been given. At zero, the finisher may use the sinks itself.
    std::atomic<std::size_t> unwritten_ = 0;
    std::atomic<bool> outputs_failed_ = false;
    std::atomic<bool> abandoned_ = false;
    std::atomic<bool> faulted_ = false;
    /// By a model's fault, where `faulted_` is the device's. Only the finisher uses it.
    bool stopped_by_fault_ = false;
    std::atomic<bool> any_finished_ = false;
    std::mutex mutex_;
    std::exception_ptr failure_;
    std::map<std::string, StageTime> times_;
};

} // namespace

void run_pipeline(Versions& versions, Feeds feeds, Sinks sinks, RunControl& control) {
    const auto lanes = versions.running()->lanes().size();
    Run(versions, feeds, sinks, control, lanes).to_the_end();

    const auto pipeline = versions.running();
    const auto& counts = pipeline->counts();
    const auto& resources = pipeline->context().resources;
    log::debug("stage calls: {}, recordings: {}, replays: {}, device allocations: {}",
               counts.stage_calls, counts.recordings, counts.replays,
               resources.memory->device_allocations() + resources.pinned->device_allocations());
}

} // namespace kernhost
