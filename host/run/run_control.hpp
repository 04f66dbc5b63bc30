#pragma once

#include "core/hang_detector.hpp"
#include "run/attention.hpp"
#include "run/checkpoint.hpp"
#include "run/run_events.hpp"
#include "run/run_trace.hpp"

namespace kernhost {

/// How a run and whoever started it reach each other. Any thread may use it.
struct RunControl : Immovable {
    std::atomic<bool> stop = false;
    Attention attention;
    HangDetector hangs;
    ReportEvent report = [](const RunEvent& /*event*/) {};
    /// Null where nobody could go on from a checkpoint, and then none is taken.
    KeepCheckpoint keep_checkpoint;
    /// Null unless `bench` is tracing the run. Set it between runs.
    RunTrace* trace = nullptr;

    /// Takes the arguments of RunTrace::add, and does nothing if there is no trace.
    void add_to_trace(const auto&... details) const {
        if (trace != nullptr) trace->add(details...);
    }
};

} // namespace kernhost
