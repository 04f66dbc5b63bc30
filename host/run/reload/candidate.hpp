#pragma once

#include "execution/pipeline.hpp"

#include <condition_variable>

namespace kernhost {

/// Holds the version that has loaded and is waiting for its trial. Any thread may use this.
class Candidate : Immovable {
public:
    /// It takes no lock, so the scheduler can ask before every batch.
    [[nodiscard]] bool is_waiting() const { return is_waiting_; }
    /// Null if none is waiting.
    [[nodiscard]] std::shared_ptr<Pipeline> peek() const;

    /// Returns the one that was waiting. If one is on trial, it first waits for that to end.
    std::shared_ptr<Pipeline> replace(std::shared_ptr<Pipeline> pipeline);

    /// Takes the waiting version for its trial, if there is one and `is_ready` accepts it.
    std::shared_ptr<Pipeline> begin_trial(const std::function<bool(const Pipeline&)>& is_ready);
    void end_trial();

private:
    mutable std::mutex mutex_;
    std::condition_variable trial_ended_;
    std::shared_ptr<Pipeline> pipeline_;
    bool on_trial_ = false;
    std::atomic<bool> is_waiting_ = false;
};

} // namespace kernhost
