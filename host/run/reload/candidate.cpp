#include "run/reload/candidate.hpp"

namespace kernhost {

std::shared_ptr<Pipeline> Candidate::peek() const {
    const std::scoped_lock lock(mutex_);
    return pipeline_;
}

std::shared_ptr<Pipeline> Candidate::replace(std::shared_ptr<Pipeline> pipeline) {
    std::unique_lock lock(mutex_);
    trial_ended_.wait(lock, [&] { return !on_trial_; });
    is_waiting_ = pipeline != nullptr;
    return std::exchange(pipeline_, std::move(pipeline));
}

std::shared_ptr<Pipeline>
Candidate::begin_trial(const std::function<bool(const Pipeline&)>& is_ready) {
    const std::scoped_lock lock(mutex_);
    if (!pipeline_ || !is_ready(*pipeline_)) return nullptr;
    is_waiting_ = false;
    on_trial_ = true;
    return std::exchange(pipeline_, nullptr);
}

void Candidate::end_trial() {
    const std::scoped_lock lock(mutex_);
    on_trial_ = false;
    trial_ended_.notify_all();
}

} // namespace kernhost
