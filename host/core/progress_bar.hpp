#pragma once

#include "core/immovable.hpp"

#include <chrono>
#include <mutex>
#include <string>

namespace kernhost {

/// Shows how far a long task is. On a terminal it is one line that redraws, and that goes away with
/// this object. Anywhere else it is a line of the log at the start, and then one now and again.
class ProgressBar : Immovable {
public:
    using Clock = std::chrono::steady_clock;

    /// `title` reads like "compiling yolov8n.onnx", and `total` is the number of steps.
    ProgressBar(std::string title, std::size_t total,
                Clock::duration log_interval = std::chrono::seconds(10));
    ~ProgressBar();

    /// Counts one step. Any thread may call it.
    void advance();

private:
    void draw() const;

    std::string title_;
    std::size_t total_;
    bool on_terminal_;
    Clock::duration interval_;
    std::mutex mutex_;
    std::size_t done_ = 0;
    Clock::time_point shown_ = Clock::now();
};

/// Whether another process, such as the worker, has a ProgressBar on this process's terminal. Two
/// bars on one line would flicker.
bool terminal_shows_another_bar();

} // namespace kernhost
