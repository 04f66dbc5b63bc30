#pragma once

#include "core/immovable.hpp"

#include <chrono>
#include <functional>
#include <thread>

namespace kernhost {

/// The signals that a program sends within this time are one request, to whichever process they go.
constexpr std::chrono::milliseconds signal_echo_time{400};

/// Passes SIGINT, SIGTERM and SIGHUP to a function on a thread of its own, so that they are heard
/// even while an output is blocking. A request to stop is passed once, however many signals carry
/// it. Make it before any other thread, which must inherit its mask.
class SignalListener : Immovable {
public:
    explicit SignalListener(std::function<void(int)> on_signal);
    ~SignalListener();

private:
    std::jthread thread_;
};

} // namespace kernhost
