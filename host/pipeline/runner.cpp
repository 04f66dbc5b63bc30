#include "pipeline/runner.hpp"

#include "core/bounded_queue.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "pipeline/record.hpp"

#include <thread>

namespace kernhost {
namespace {

constexpr std::size_t decoded_ahead = 4;
constexpr std::size_t results_ahead = 8;
/// Further sources, as when a shell expands *.jpg, wait for an earlier one to end.
constexpr std::size_t max_readers = 64;

class Run {
public:
    Run(Pipeline& pipeline, std::span<SourceFeed> feeds,
        std::span<const std::unique_ptr<Sink>> sinks, const std::atomic<bool>& stop)
        : pipeline_(pipeline), feeds_(feeds), sinks_(sinks), stop_(stop),
          idle_lanes_(pipeline.lanes().size()), in_flight_(pipeline.lanes().size()) {
        for (const auto& lane : pipeline.lanes()) idle_lanes_.push(lane.get());
    }

    void to_the_end() {
        {
            const std::jthread writer([&] { guarded(&Run::write_results); });
            const std::jthread finisher([&] {
                guarded(&Run::finish_batches);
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
        if (failure_) std::rethrow_exception(failure_);
    }

private:
    void guarded(void (Run::*work)()) {
        try {
            (this->*work)();
        } catch (...) {
            note_failure();
            // Stops what feeds the failed part; what it has already passed on is finished.
            decoded_.close();
            idle_lanes_.close();
            if (work == &Run::write_results) results_.close();
            abandoned_ = true;
        }
    }

    void note_failure() {
        const std::scoped_lock lock(mutex_);
        if (!failure_) failure_ = std::current_exception();
    }

    void read_sources() {
        {
            std::vector<std::jthread> readers(std::min(feeds_.size(), max_readers));
            for (auto& reader : readers) reader = std::jthread([&] { read_until_none_left(); });
        }
        decoded_.close();
    }

    void read_until_none_left() {
        const std::function<bool()> stopping = [&] { return stop_ || abandoned_; };
        for (auto next = next_feed_++; next < feeds_.size(); next = next_feed_++) {
            try {
                while (auto frame = feeds_[next].next(stopping)) decoded_.push(std::move(*frame));
            } catch (...) {
                note_failure(); // The other sources go on.
            }
        }
    }

    void submit_frames() {
        while (auto frame = decoded_.pop()) {
            const auto lane = idle_lanes_.pop();
            if (!lane || abandoned_) return;
            in_flight_.push(pipeline_.submit(**lane, {std::move(*frame)}));
        }
    }

    void finish_batches() {
        while (auto batch = in_flight_.pop()) {
            Pipeline::wait(**batch);
            std::vector<FrameResult> results;
            for (const auto& frame : (*batch)->frames()) results.push_back(make_result(frame));
            auto* lane = &(*batch)->lane();
            batch.reset();
            idle_lanes_.push(lane);
            for (auto& result : results) results_.push(std::move(result));
        }
    }

    void write_results() {
        while (const auto result = results_.pop()) {
            for (const auto& sink : sinks_) sink->write(*result);
        }
    }

    Pipeline& pipeline_;
    std::span<SourceFeed> feeds_;
    std::span<const std::unique_ptr<Sink>> sinks_;
    const std::atomic<bool>& stop_;

    std::atomic<std::size_t> next_feed_ = 0;
    BoundedQueue<Frame> decoded_{decoded_ahead};
    BoundedQueue<Lane*> idle_lanes_;
    BoundedQueue<std::unique_ptr<Batch>> in_flight_;
    BoundedQueue<FrameResult> results_{results_ahead};

    std::atomic<bool> abandoned_ = false;
    std::mutex mutex_;
    std::exception_ptr failure_;
};

} // namespace

void run_pipeline(Pipeline& pipeline, std::span<SourceFeed> feeds,
                  std::span<const std::unique_ptr<Sink>> sinks, const std::atomic<bool>& stop) {
    std::vector<SourceSummary> summaries;
    for (const auto& feed : feeds) summaries.push_back(feed.summary());
    for (const auto& sink : sinks) sink->start(summaries);
    Run(pipeline, feeds, sinks, stop).to_the_end();

    const auto& counts = pipeline.counts();
    const auto& resources = pipeline.context().resources;
    log::debug("stage calls: {}, recordings: {}, replays: {}, device allocations: {}",
               counts.stage_calls, counts.recordings, counts.replays,
               resources.memory->device_allocations() + resources.pinned->device_allocations());
}

} // namespace kernhost
