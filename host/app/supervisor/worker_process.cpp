#include "app/supervisor/worker_process.hpp"

#include "app/private_arguments.hpp"
#include "core/error.hpp"
#include "core/written_secrets.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

namespace kernhost {

WorkerProcess::WorkerProcess(std::vector<std::string> arguments, const Assignment& assignment) {
    std::array<int, 2> ends{};
    std::array<int, 2> pipe_ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0 ||
        pipe2(pipe_ends.data(), O_CLOEXEC) != 0) {
        throw Error("cannot start a worker: {}", system_message(errno));
    }
    channel_.emplace(FileDescriptor(ends[0]));
    FileDescriptor theirs(ends[1]);
    arguments.insert(arguments.begin() + 1, formatted("{}={}", worker_option, theirs.get()));
    FileDescriptor reading(pipe_ends[0]);
    FileDescriptor writing(pipe_ends[1]);
    auto shown = mask_arguments(arguments);
    shown.insert(shown.begin() + 1, formatted("{}{}", private_arguments_option, reading.get()));
    std::vector<char*> words;
    words.reserve(shown.size() + 1);
    for (auto& argument : shown) words.push_back(argument.data());
    words.push_back(nullptr);

    const pid_t supervisor = getpid();
    process_ = fork();
    if (process_ < 0) throw Error("cannot start a worker: {}", system_message(errno));
    if (process_ == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        fcntl(theirs.get(), F_SETFD, 0);
        fcntl(reading.get(), F_SETFD, 0);
        if (getppid() != supervisor) _exit(1);
        // The link first: it is still this same program after the file has been replaced.
        execv("/proc/self/exe", words.data());
        execv(reinterpret_cast<const char*>(getauxval(AT_EXECFN)), words.data());
        _exit(127);
    }
    theirs = {};
    reading = {};
    try {
        write_all(writing.get(), packed_arguments(arguments), "the worker's arguments");
    } catch (const Error&) {
        return; // It has died already, which its channel will tell.
    }
    writing = {};
    channel_->send(encode(assignment));
}

WorkerProcess::~WorkerProcess() {
    signal(SIGKILL);
    // The driver may hold it until its kernel ends, which the next worker must not wait for.
    if (!await_end(std::chrono::milliseconds(300))) {
        std::thread([process = process_] { waitpid(process, nullptr, 0); }).detach();
    }
}

void WorkerProcess::order(const Order& order) { channel_->send_if_room(encode(order)); }

void WorkerProcess::signal(int number) {
    const std::scoped_lock lock(mutex_);
    if (!wait_status_) kill(process_, number);
}

std::optional<int> WorkerProcess::await_end(std::chrono::milliseconds patience) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (true) {
        {
            const std::scoped_lock lock(mutex_);
            int status = 0;
            if (!wait_status_ && waitpid(process_, &status, WNOHANG) != 0) wait_status_ = status;
            if (wait_status_ || std::chrono::steady_clock::now() >= deadline) return wait_status_;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

} // namespace kernhost
