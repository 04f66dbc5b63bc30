#pragma once

#include "core/immovable.hpp"

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <optional>

namespace kernhost {

/// Whether anybody is looking at a run. Stages are timed and previews drawn only while they are.
class Attention : Immovable {
public:
    /// Somebody has asked for the figures, and with `source` for its picture too.
    void look(std::optional<std::size_t> source);

    // Each of these is true now and then, for a few seconds after a look.
    bool wants_stage_times();
    bool wants_preview(std::size_t source);

private:
    using Clock = std::chrono::steady_clock;

    struct Interest {
        Clock::time_point until;
        Clock::time_point next;

        bool is_due(Clock::duration interval);
    };

    /// So that a run that nobody looks at takes no lock.
    std::atomic<bool> any_ = false;
    std::mutex mutex_;
    Interest times_;
    std::map<std::size_t, Interest> previews_;
};

} // namespace kernhost
