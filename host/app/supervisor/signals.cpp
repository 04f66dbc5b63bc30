#include "app/supervisor/signals.hpp"

#include <csignal>

namespace kernhost {

SignalListener::SignalListener(std::function<void(int)> on_signal) {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    std::ignore =
        std::signal(SIGCHLD, SIG_DFL); // If it came ignored, no worker's status could be had.
    thread_ =
        std::jthread([signals, on_signal = std::move(on_signal)](const std::stop_token& stop) {
            for (int signal = 0; sigwait(&signals, &signal) == 0 && !stop.stop_requested();) {
                on_signal(signal);
            }
        });
}

SignalListener::~SignalListener() {
    thread_.request_stop();
    pthread_kill(thread_.native_handle(), SIGHUP);
}

} // namespace kernhost
