#pragma once

#include "run/flow/run_state.hpp"

namespace kernhost {

/// Reads the sources, on a thread each, into the queues of decoded frames.
class SourceReaders {
public:
    explicit SourceReaders(RunState& run) : run_(run) {}

    /// Returns when every source has ended. One that fails does not stop the others.
    void work();

private:
    void read(Feed& feed);
    void pass_on(Feed& feed, Frame frame);

    RunState& run_;
};

} // namespace kernhost
