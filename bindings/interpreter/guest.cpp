#include "bindings/interpreter/guest.hpp"

#include "bindings/module/scope.hpp"
#include "core/blocked_signals.hpp"
#include "core/error.hpp"

#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

namespace kernhost::python {
namespace {

/// The first import of `signal`, as by `subprocess`, takes SIGINT if nobody handles it, whatever
/// the interpreter was told. `threading` takes the thread that first imports it for the main one.
void import_on_main_thread() {
    const py::gil_scoped_acquire gil;
    struct sigaction before{};
    sigaction(SIGINT, nullptr, &before);
    const auto signals = py::module_::import("_signal");
    if (before.sa_handler == SIG_DFL) {
        signals.attr("signal")(SIGINT, signals.attr("SIG_DFL"));
        sigaction(SIGINT, &before, nullptr);
    }
    py::module_::import("threading");
}

void be_main_thread(const Settings& settings, std::promise<std::string> started) {
    const BlockedSignals blocked;
    try {
        start_interpreter(settings);
        import_on_main_thread();
    } catch (const std::exception& error) {
        started.set_value(error.what());
        return;
    }
    started.set_value({});
    // If it ended, a later thread could get its id, and be taken for it.
    for (;;) pause();
}

} // namespace

void start_as_guest(const Settings& settings) {
    static const std::string failure = [&] {
        std::promise<std::string> started;
        auto outcome = started.get_future();
        std::thread(be_main_thread, settings, std::move(started)).detach();
        return outcome.get();
    }();
    if (!failure.empty()) throw Error("{}", failure);
}

void with_thread_state(const std::function<void()>& work) {
    const py::gil_scoped_acquire state;
    without_gil(work);
}

} // namespace kernhost::python
