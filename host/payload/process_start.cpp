#include "payload/process_start.hpp"

#include "core/written_secrets.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

namespace kernhost::payload {

HiddenArguments::HiddenArguments(int count, char** originals)
    : words_(originals, originals + count) {
    const auto shown = mask_arguments(words_);
    for (std::size_t at = 0; at < words_.size(); ++at) {
        shown[at].copy(originals[at], shown[at].size());
        pointers_.push_back(words_[at].data());
    }
    pointers_.push_back(nullptr);
}

void make_writes_safe() {
    // It is handled rather than ignored, since a script's own child processes would inherit that.
    struct sigaction action{};
    action.sa_handler = [](int /*signal*/) {};
    action.sa_flags = SA_RESTART;
    sigaction(SIGXFSZ, &action, nullptr);

    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        // `open` takes the lowest free number. A log that nobody wants is no failure.
        if (fcntl(stream, F_GETFD) < 0) {
            open("/dev/null", stream == STDERR_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

} // namespace kernhost::payload
