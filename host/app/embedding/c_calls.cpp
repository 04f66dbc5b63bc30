#include "app/embedding/c_calls.hpp"

#include "app/embedding/callback_scope.hpp"
#include "core/log_handler.hpp"

namespace kernhost {

BrokenPipeGuard::BrokenPipeGuard() {
    sigemptyset(&broken_pipe_);
    sigaddset(&broken_pipe_, SIGPIPE);
    sigset_t before{};
    pthread_sigmask(SIG_BLOCK, &broken_pipe_, &before);
    was_blocked_ = sigismember(&before, SIGPIPE) == 1;
}

BrokenPipeGuard::~BrokenPipeGuard() {
    if (was_blocked_) return;
    const timespec no_wait{};
    sigtimedwait(&broken_pipe_, nullptr, &no_wait);
    pthread_sigmask(SIG_UNBLOCK, &broken_pipe_, nullptr);
}

void throw_if_failed(kh_error* error) {
    if (const std::unique_ptr<kh_error> owned{error}) throw Error("{}", owned->message);
}

std::string required_name(const char* name, std::string_view what) {
    if (*required(name, what) == '\0') throw InputError("{} is empty", what);
    return name;
}

} // namespace kernhost

using namespace kernhost;

int kh_api_version() { return KH_API_VERSION; }

const char* kh_version() { return KERNHOST_VERSION; }

const char* kh_error_message(const kh_error* error) {
    return error != nullptr ? error->message.c_str() : "";
}

int kh_error_status(const kh_error* error) { return error != nullptr ? error->status : 0; }

void kh_error_free(kh_error* error) { delete error; }

kh_error* kh_error_new(const char* message) {
    return new kh_error{1, message != nullptr && *message != '\0' ? message : "no cause was given"};
}

kh_error* kh_set_log(kh_log_callback callback, void* user, kh_log_level least) {
    return as_error([&] {
        if (const unsigned number = least; number > KH_LOG_ERROR) {
            throw InputError("{} is not a kh_log_level", number);
        }
        const log::Handler forward = [=](log::Level level, std::string_view message) {
            const CallbackScope scope(nullptr, Callback::log);
            callback(user, static_cast<kh_log_level>(level), std::string(message).c_str());
        };
        log::set_handler(callback != nullptr ? forward : nullptr);
        log::set_level(static_cast<log::Level>(least));
    });
}
