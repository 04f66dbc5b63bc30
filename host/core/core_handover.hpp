#pragma once

#include "core/immovable.hpp"

#include <pthread.h>
#include <sched.h>

#include <optional>

namespace kernhost {

/// Lets a thread that is about to sleep pass its core to one that it wakes. The kernel would pick
/// an idle core, which can take over 100 us to start, with cold caches. Guard it with the mutex
/// that the sleeper waits with.
class CoreHandover : Immovable {
public:
    /// On the sleeper. Only while `sleep` runs may it be held to one core.
    template <class Sleep> void during(const Sleep& sleep) {
        sleeper_ = pthread_self();
        sleep();
        release();
    }

    /// On the waker, before it wakes. Does nothing if none sleeps, or it may not use this core.
    void offer();

private:
    void release();

    std::optional<pthread_t> sleeper_;
    std::optional<cpu_set_t> own_cores_;
};

} // namespace kernhost
