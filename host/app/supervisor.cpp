#include "app/supervisor.hpp"

#include "app/progress.hpp"
#include "app/worker_channel.hpp"
#include "core/error.hpp"
#include "core/log.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

namespace kernhost {
namespace {

// Global because a signal handler can reach nothing else.
std::atomic<bool> stop_requested = false;
std::atomic<pid_t> worker_process = 0;

/// The first signal lets the worker finish its frames; a second does not wait.
void pass_signal_on(int /*signal*/) {
    const int saved = errno;
    const bool again = stop_requested.exchange(true);
    if (worker_process > 0) kill(worker_process, again ? SIGKILL : SIGTERM);
    errno = saved;
}

void handle(int signal, void (*handler)(int)) {
    struct sigaction action{};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
}

/// Holds stop signals back while it is unsettled which process will handle them, and how.
void block_stop_signals(int how) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(how, &signals, nullptr);
}

[[noreturn]] void work(const JobPlan& plan, std::vector<std::unique_ptr<Sink>> sinks, int pipe,
                       pid_t supervisor) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor) _exit(1);
    handle(SIGINT, SIG_IGN); // Ctrl-C reaches both processes; the supervisor passes it on.
    handle(SIGTERM, [](int /*signal*/) { stop_requested = true; });
    block_stop_signals(SIG_UNBLOCK);
    dup2(STDERR_FILENO, STDOUT_FILENO); // A script's print must not land among the records.

    WorkerEnd end;
    try {
        sinks.push_back(make_channel_sink(pipe));
        Job(plan).run(sinks, stop_requested);
    } catch (const std::exception&) {
        std::tie(end.status, end.message) = describe_current_exception();
    }
    std::ignore = std::fflush(nullptr);
    try {
        send_end(pipe, end);
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): the supervisor has its own failure.
    }
    _exit(end.status);
}

std::string describe_death(int wait_status) {
    if (WIFSIGNALED(wait_status)) {
        return formatted("the worker process died: {}",
                         std::string_view(strsignal(WTERMSIG(wait_status))));
    }
    return formatted("the worker process ended early, with status {}", WEXITSTATUS(wait_status));
}

} // namespace

int supervise(const JobPlan& plan) {
    plan.require_sources();
    auto [record_sinks, picture_sinks] = make_sinks(plan.spec);
    if (plan.spec.outputs.empty())
        log::info("nothing will be saved; add --out to keep the results");

    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("no pipe: {}", system_message(errno));
    FileDescriptor from_worker(ends[0]);
    FileDescriptor to_supervisor(ends[1]);
    handle(SIGPIPE, SIG_IGN);
    block_stop_signals(SIG_BLOCK);
    const pid_t supervisor = getpid();
    const pid_t worker = fork();
    if (worker < 0) throw Error("cannot start a worker: {}", system_message(errno));
    if (worker == 0) {
        from_worker = {};
        work(plan, std::move(picture_sinks), to_supervisor.get(), supervisor);
    }
    to_supervisor = {};
    worker_process = worker;
    handle(SIGINT, pass_signal_on);
    handle(SIGTERM, pass_signal_on);
    block_stop_signals(SIG_UNBLOCK);

    const bool records_on_screen =
        isatty(STDOUT_FILENO) != 0 && std::ranges::count(plan.spec.outputs, "-") > 0;
    Progress progress(isatty(STDERR_FILENO) != 0 && log::enabled(log::Level::info) &&
                      !records_on_screen);
    std::vector<Sink*> sinks;
    sinks.reserve(record_sinks.size() + 1);
    for (const auto& sink : record_sinks) sinks.push_back(sink.get());
    sinks.push_back(&progress);

    std::optional<WorkerEnd> end;
    try {
        end = relay_channel(from_worker.get(), sinks);
    } catch (const std::exception&) {
        auto [status, message] = describe_current_exception();
        end = {status, std::move(message)};
    }
    from_worker = {}; // If it is still writing, this tells it to finish its files and end.
    int wait_status = 0;
    waitpid(worker, &wait_status, 0);
    worker_process = 0;
    if (!end) end = {1, describe_death(wait_status)};

    for (auto* sink : sinks) sink->finish();
    if (end->status != 0) {
        log::error("{}", end->message);
        return progress.frames() > 0 ? 1 : end->status;
    }
    if (stop_requested) log::info("stopped on request");
    if (!plan.spec.outputs.empty()) log::info("results: {}", joined(plan.spec.outputs));
    return 0;
}

} // namespace kernhost
