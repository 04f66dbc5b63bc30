#include "pipeline/error_policy.hpp"

#include "core/log.hpp"
#include "pipeline/application/pushed_picture.hpp"

namespace kernhost {
namespace {

bool is_power_of_ten(std::uint64_t number) {
    while (number % 10 == 0) number /= 10;
    return number == 1;
}

} // namespace

void ErrorPolicy::passed(const Batch& batch) {
    any_passed_ = true;
    if (const auto& error = batch.frames().front().error) count(*error);
}

bool ErrorPolicy::failed(Pipeline& pipeline, Batch& batch, const std::string& message) {
    auto error = batch.frames().front().error.value_or(FrameError{.message = message});
    if (error.action == OnError::rollback && !versions_.roll_back(message)) {
        // A camera's next frame may do better, and its owner can still save a correction.
        // An application is told of each frame's failure, and decides for itself.
        const bool goes_on = (has_live_source_ && any_passed_) || batch.frames().front().pushed;
        error.action = goes_on ? OnError::skip : OnError::stop;
        // So that one source's bad frames do not take the others' with them.
        pipeline.stop_batching();
    }
    count(error);
    for (auto& frame : batch.frames()) {
        frame.error = error;
        if (frame.pushed) frame.pushed->failure = message;
    }
    return error.action != OnError::stop;
}

void ErrorPolicy::count(const FrameError& error) {
    const std::scoped_lock lock(mutex_);
    const auto times = ++errors_[error.stage];
    if (error.action != OnError::skip || !is_power_of_ten(times)) return;
    log::warning("going on after error {} of this stage: {}", times, error.message);
}

std::map<std::string, std::uint64_t> ErrorPolicy::errors_by_stage() const {
    const std::scoped_lock lock(mutex_);
    return errors_;
}

} // namespace kernhost
