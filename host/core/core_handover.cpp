#include "core/core_handover.hpp"

namespace kernhost {

void CoreHandover::offer() {
    if (!sleeper_ || own_cores_) return;
    const int here = sched_getcpu();
    cpu_set_t allowed;
    if (here < 0 || pthread_getaffinity_np(*sleeper_, sizeof allowed, &allowed) != 0) return;
    cpu_set_t only{};
    CPU_SET(here, &only);
    if (CPU_ISSET(here, &allowed) && pthread_setaffinity_np(*sleeper_, sizeof only, &only) == 0) {
        own_cores_ = allowed;
    }
}

void CoreHandover::release() {
    if (own_cores_) pthread_setaffinity_np(pthread_self(), sizeof *own_cores_, &*own_cores_);
    own_cores_.reset();
    sleeper_.reset();
}

} // namespace kernhost
