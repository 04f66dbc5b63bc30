#pragma once

#include <algorithm>
#include <chrono>

namespace kernhost {

/// When to try a failed output again: soon at first, then every few seconds.
class RetrySchedule {
public:
    using Clock = std::chrono::steady_clock;

    /// Returns whether this is the first failure since it last worked.
    bool failed() {
        const bool is_first = !is_failing();
        pause_ = std::clamp(2 * pause_, shortest, longest);
        due_ = Clock::now() + pause_;
        return is_first;
    }

    /// Returns whether it had been failing.
    bool worked() {
        const bool recovered = is_failing();
        *this = {};
        return recovered;
    }

    [[nodiscard]] bool is_failing() const { return pause_.count() > 0; }
    [[nodiscard]] Clock::time_point due() const { return due_; }
    [[nodiscard]] bool is_due() const { return Clock::now() >= due_; }

private:
    static constexpr std::chrono::milliseconds shortest{250};
    static constexpr std::chrono::milliseconds longest{3000};

    std::chrono::milliseconds pause_{0};
    Clock::time_point due_;
};

} // namespace kernhost
