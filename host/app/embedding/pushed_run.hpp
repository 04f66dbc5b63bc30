#pragma once

#include "app/job.hpp"
#include "run/pushed_feed.hpp"

namespace kernhost {

/// A run whose frames the application pushes, on a thread of its own.
class PushedRun : Immovable {
public:
    /// Opens the outputs. All three must outlive it.
    PushedRun(Job& job, const JobPlan& plan, RunControl& control);
    /// A failure that nobody has been told of is logged.
    ~PushedRun();

    /// `input` is empty for the first. Throws once the run has ended, with its failure if any.
    void push(std::string_view input, const GivenPicture& picture, double time, OnResult on_result,
              bool may_wait);
    /// Waits for the results of the frames pushed so far.
    void drain();
    /// Ends the run, once every frame has its result.
    void end();
    /// The same, and throws its failure if it had one.
    void finish();

private:
    PushedFeed& feed_named(std::string_view input);
    void run(Job& job, RunControl& control);
    void rethrow_failure();

    std::vector<std::unique_ptr<Feed>> feeds_;
    /// The same objects.
    BySource<PushedFeed*> inputs_;
    /// Held until the outputs are finished.
    std::optional<OutputClaim> claim_;
    std::vector<std::unique_ptr<Sink>> sinks_;

    std::mutex mutex_;
    std::condition_variable has_ended_;
    bool ended_ = false;
    std::optional<std::string> failure_;
    bool failure_told_ = false;
    std::jthread thread_;
};

} // namespace kernhost
