#include "app/supervisor/signals.hpp"

#include <csignal>
#include <map>
#include <optional>

namespace kernhost {
namespace {

using Clock = std::chrono::steady_clock;

/// One request to stop often arrives several times: `timeout` signals the process and then its
/// group, and a wrapper passes on a Ctrl-C that the terminal has sent here too, perhaps as SIGTERM.
/// So the terminal's signals, programs' SIGINT and programs' SIGTERM are each counted apart, and
/// the highest count is the number of requests.
class StopRequests {
public:
    /// Whether this signal is a further request.
    bool note(const siginfo_t& signal) {
        const bool is_typed = signal.si_code == SI_KERNEL;
        auto& [count, last] = by_origin_[{signal.si_signo, is_typed}];
        if (!is_typed && last && Clock::now() - *last < signal_echo_time) return false;
        last = Clock::now();
        if (++count <= requests_) return false;
        requests_ = count;
        return true;
    }

private:
    struct Tally {
        int count = 0;
        std::optional<Clock::time_point> last;
    };

    std::map<std::pair<int, bool>, Tally> by_origin_;
    int requests_ = 0;
};

} // namespace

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
            StopRequests requests;
            while (!stop.stop_requested()) {
                siginfo_t signal{};
                if (sigwaitinfo(&signals, &signal) < 0 || stop.stop_requested()) continue;
                if (signal.si_signo == SIGHUP || requests.note(signal)) on_signal(signal.si_signo);
            }
        });
}

SignalListener::~SignalListener() {
    thread_.request_stop();
    pthread_kill(thread_.native_handle(), SIGHUP);
}

} // namespace kernhost
