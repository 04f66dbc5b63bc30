#pragma once

#include "core/immovable.hpp"

#include <functional>
#include <thread>

namespace kernhost {

/// Passes SIGINT, SIGTERM and SIGHUP to a function on a thread of its own, so that they are heard
/// even while an output is blocking. Make it before any other thread, which must inherit its mask.
class SignalListener : Immovable {
public:
    explicit SignalListener(std::function<void(int)> on_signal);
    ~SignalListener();

private:
    std::jthread thread_;
};

} // namespace kernhost
