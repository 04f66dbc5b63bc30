#pragma once

#include "run/flow/run_state.hpp"

#include <stop_token>

namespace kernhost {

/// Does a run's work that follows the clock and not the frames: it wakes sources that must stop,
/// passes checkpoints on, and reports the figures.
class Monitor {
public:
    explicit Monitor(RunState& run) : run_(run) {}

    void work(const std::stop_token& stop) const;
    void report_figures() const;

private:
    RunState& run_;
};

} // namespace kernhost
