#pragma once

#include "core/immovable.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace kernhost {

/// Says when to stop waiting for a camera. Only `interrupt` may be called from another thread.
class Watchdog : Immovable {
public:
    using Seconds = std::chrono::duration<double>;

    /// How long a camera may take over each step, in multiples of KERNHOST_CAMERA_TIMEOUT.
    enum class Step : std::uint8_t { more_data = 1, answer = 3, first_frame = 10 };

    /// Throws InputError when KERNHOST_CAMERA_TIMEOUT is wrong.
    Watchdog();

    [[nodiscard]] Seconds allowance(Step step) const { return unit_ * static_cast<int>(step); }
    void start(Step step);
    [[nodiscard]] bool expired() const;
    /// Throws Error when it has expired.
    void check() const;

    void interrupt();
    [[nodiscard]] bool interrupted() const { return interrupted_; }
    /// Ends early when interrupted.
    void sleep(Seconds duration);

private:
    Seconds unit_;
    Step step_ = Step::answer;
    std::chrono::steady_clock::time_point started_;
    std::atomic<bool> interrupted_ = false;
    std::mutex mutex_;
    std::condition_variable woken_;
};

} // namespace kernhost
