#include "app/embedding/pushed_run.hpp"

#include "bindings/interpreter/guest.hpp"
#include "core/error.hpp"
#include "core/log.hpp"

namespace kernhost {
namespace {

class AnsweringSink final : public Sink {
public:
    explicit AnsweringSink(BySource<PushedFeed*> inputs) : inputs_(std::move(inputs)) {}

    void start(std::span<const SourceSummary> /*sources*/) override {}
    void write(const FrameResult& result) override { inputs_.at(result.source)->answer(result); }
    void finish() override {}

private:
    BySource<PushedFeed*> inputs_;
};

} // namespace

PushedRun::PushedRun(Job& job, const JobPlan& plan, RunControl& control)
    : claim_(std::in_place, plan.spec, plan.options.earlier), sinks_(all_sinks(plan.spec)) {
    if (const auto& refusal = claim_->refusal()) throw InputError("{}", *refusal);
    std::vector<SourceSummary> summaries;
    for (const auto& input : plan.endpoints.sources) {
        auto feed = std::make_unique<PushedFeed>(input, job.context());
        summaries.emplace_back(feed->summary()).overwrites =
            plan.options.earlier == Earlier::overwrite;
        inputs_[input.id] = feed.get();
        feeds_.push_back(std::move(feed));
    }
    // This sink is last, so that a frame with an answer has been through every output.
    sinks_.push_back(std::make_unique<AnsweringSink>(inputs_));
    for (const auto& sink : sinks_) sink->start(summaries);
    thread_ = std::jthread([this, &job, &control] { run(job, control); });
}

PushedRun::~PushedRun() {
    end();
    if (failure_ && !failure_told_) log::error("{}", *failure_);
}

void PushedRun::run(Job& job, RunControl& control) {
    std::optional<std::string> failure;
    try {
        python::with_thread_state([&] { run_pipeline(job.versions(), feeds_, sinks_, control); });
    } catch (const std::exception&) {
        failure = describe_current_exception().second;
    }
    claim_.reset();
    {
        const std::scoped_lock lock(mutex_);
        failure_ = failure;
    }
    for (const auto& [id, input] : inputs_)
        input->answer_the_rest(failure.value_or("the pipeline stopped"));
    const std::scoped_lock lock(mutex_);
    ended_ = true;
    has_ended_.notify_all();
}

PushedFeed& PushedRun::feed_named(std::string_view input) {
    if (input.empty()) return *inputs_.begin()->second;
    for (const auto& [id, feed] : inputs_) {
        if (feed->summary().name == input) return *feed;
    }
    std::vector<std::string> names;
    names.reserve(inputs_.size());
    for (const auto& [id, feed] : inputs_) names.push_back(feed->summary().name);
    throw InputError("the pipeline has no input '{}'{}", input, suggestion(input, names));
}

void PushedRun::push(std::string_view input, const GivenPicture& picture, double time,
                     OnResult on_result, bool may_wait) {
    if (feed_named(input).push(picture, time, std::move(on_result), may_wait)) return;
    if (may_wait) {
        finish(); // The run is ending anyway, and only then is the cause known.
    } else {
        rethrow_failure();
    }
    throw InputError("the pipeline has been stopped or finished, and takes no more frames");
}

void PushedRun::drain() {
    for (const auto& [id, input] : inputs_) input->drain();
}

void PushedRun::end() {
    for (const auto& [id, input] : inputs_) input->interrupt();
    std::unique_lock lock(mutex_);
    has_ended_.wait(lock, [&] { return ended_; });
}

void PushedRun::finish() {
    end();
    rethrow_failure();
}

void PushedRun::rethrow_failure() {
    const std::scoped_lock lock(mutex_);
    if (!failure_) return;
    failure_told_ = true;
    throw Error("{}", *failure_);
}

} // namespace kernhost
