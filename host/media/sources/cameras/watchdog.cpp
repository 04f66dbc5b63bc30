#include "media/sources/cameras/watchdog.hpp"

#include "core/error.hpp"
#include "core/files.hpp"

#include <charconv>

namespace kernhost {
namespace {

double timeout_seconds() {
    const auto setting = environment_variable("KERNHOST_CAMERA_TIMEOUT").value_or("3");
    const std::string_view text = setting;
    double seconds = 0;
    const bool whole = std::from_chars(text.begin(), text.end(), seconds).ptr == text.end();
    if (whole && seconds >= 0.1 && seconds <= 3600) return seconds;
    throw InputError("KERNHOST_CAMERA_TIMEOUT must be from 0.1 to 3600 seconds, not '{}'", text);
}

} // namespace

Watchdog::Watchdog() : unit_(timeout_seconds()) {}

void Watchdog::start(Step step) {
    step_ = step;
    started_ = std::chrono::steady_clock::now();
}

bool Watchdog::expired() const {
    return interrupted_ || std::chrono::steady_clock::now() - started_ > allowance(step_);
}

void Watchdog::check() const {
    if (expired()) throw Error("nothing came for {:g} s", allowance(step_).count());
}

void Watchdog::interrupt() {
    const std::scoped_lock lock(mutex_);
    interrupted_ = true;
    woken_.notify_all();
}

void Watchdog::sleep(Seconds duration) {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, duration, [&] { return interrupted(); });
}

} // namespace kernhost
