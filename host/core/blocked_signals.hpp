#pragma once

#include "core/immovable.hpp"

#include <csignal>

namespace kernhost {

/// Blocks every signal on this thread while it lives. Threads started meanwhile never take one.
class BlockedSignals : Immovable {
public:
    BlockedSignals() {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &before_);
    }
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

} // namespace kernhost
