#pragma once

#include "core/immovable.hpp"

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace kernhost {

/// Notices work that does not end. It counts the ticks that it is given rather than the clock, so
/// that time spent suspended, as by Ctrl-Z, is held against nothing.
class HangDetector : Immovable {
public:
    using Seconds = std::chrono::duration<double>;

    /// Watches the calling thread until it is destroyed.
    class Task : Immovable {
    public:
        /// `overdue` says whether the task has hung, given how many timeouts it has lasted.
        Task(HangDetector& detector, std::function<bool(double)> overdue,
             std::function<std::string()> description, bool on_frames);
        ~Task();

    private:
        friend HangDetector;

        HangDetector& detector_;
        std::function<bool(double)> overdue_;
        std::function<std::string()> description_;
        bool on_frames_;
        Seconds lasted_{};
        std::atomic<int> excuses_ = 0;
        std::atomic<int> pauses_ = 0;
        Task* outer_;
    };

    /// Marks work that is slow by nature, such as compiling: the thread's task ages far slower.
    class Excuse : Immovable {
    public:
        Excuse();
        ~Excuse();

    private:
        Task* task_;
    };

    /// Marks work that has no bound, such as building an engine: the thread's task does not age.
    class Pause : Immovable {
    public:
        Pause();
        ~Pause();

    private:
        Task* task_;
    };

    struct Overrun {
        std::string message;
        /// Whether it was the running version's work, rather than a new one's.
        bool on_frames = false;
    };

    /// Zero, as at first, for none.
    void set_timeout(Seconds timeout);
    std::optional<Overrun> tick(Seconds elapsed);

private:
    std::mutex mutex_;
    Seconds timeout_{};
    std::vector<Task*> tasks_;
};

} // namespace kernhost
