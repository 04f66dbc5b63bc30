#pragma once

#include "app/job.hpp"
#include "core/error.hpp"

#include <kernhost/kernhost.h>

#include <csignal>

// What every function of the C interface does on its way in and out.

struct kh_error { // NOLINT(readability-identifier-naming)
    int status = 0;
    std::string message;
};

namespace kernhost {

/// While it lives, a write to a closed pipe or socket fails rather than ending the process. Threads
/// that start meanwhile stay that way.
class BrokenPipeGuard : Immovable {
public:
    BrokenPipeGuard();
    ~BrokenPipeGuard();

private:
    sigset_t broken_pipe_{};
    bool was_blocked_ = false;
};

template <class Work> kh_error* as_error(const Work& work) {
    const BrokenPipeGuard guard;
    try {
        work();
        return nullptr;
    } catch (const std::exception&) {
        auto [status, message] = describe_current_exception();
        return new kh_error{status, std::move(message)};
    }
}

/// Takes what an application's callback returned, and throws Error unless that is NULL.
void throw_if_failed(kh_error* error);

/// Throws InputError for NULL. `what` is as in "the frame".
template <class Pointer> Pointer required(Pointer pointer, std::string_view what) {
    if (pointer == nullptr) throw InputError("{} is NULL", what);
    return pointer;
}

/// The same, and for an empty one.
std::string required_name(const char* name, std::string_view what);

} // namespace kernhost
