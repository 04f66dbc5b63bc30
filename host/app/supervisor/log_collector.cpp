#include "app/supervisor/log_collector.hpp"

#include "app/supervisor/log_file.hpp"
#include "app/supervisor/log_lines.hpp"
#include "core/blocked_signals.hpp"
#include "core/error.hpp"
#include "core/log_handler.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <mutex>
#include <thread>

namespace kernhost {
namespace {

/// From a supervisor to its workers only.
constexpr const char* collected_variable = "KERNHOST_LOG_COLLECTED";

bool stderr_is_the_journal() {
    struct stat status{};
    return fstat(STDERR_FILENO, &status) == 0 &&
           environment_variable("JOURNAL_STREAM") ==
               formatted("{}:{}", status.st_dev, status.st_ino);
}

void send_log_as(LogEntry::Origin origin) {
    // A pipe keeps only short writes whole.
    log::set_handler([origin, mutex = std::make_shared<std::mutex>()](auto level, auto message) {
        const auto frame = framed({level, origin, std::string(message)});
        const std::scoped_lock lock(*mutex);
        write_all(STDERR_FILENO, frame, "the log");
    });
}

} // namespace

class LogCollector::Pipe : Immovable {
public:
    Pipe(const LogOptions& options, bool journal)
        : json_(options.format == "json"), journal_(journal),
          stderr_(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)), ending_(eventfd(0, EFD_CLOEXEC)) {
        if (!options.file.empty()) file_.emplace(Target(options.file));
        std::array<int, 2> ends{};
        if (!stderr_ || !ending_ || pipe2(ends.data(), O_CLOEXEC) != 0) {
            throw Error("cannot collect the log: {}", system_message(errno));
        }
        reading_ = FileDescriptor(ends[0]);
        const FileDescriptor writing(ends[1]);

        const BlockedSignals blocked; // They are SignalListener's, which is made later.
        thread_ = std::thread(&Pipe::collect, this);

        dup2(writing.get(), STDERR_FILENO);
        setenv(collected_variable, "1", 1);
        send_log_as(LogEntry::Origin::supervisor);
    }

    ~Pipe() { finish(); }

    bool finish() {
        if (thread_.joinable()) {
            log::set_handler({});
            eventfd_write(ending_.get(), 1);
            thread_.join();
            dup2(stderr_.get(), STDERR_FILENO);
        }
        return !first_failure_;
    }

private:
    /// It never logs, as it would wait for itself once the pipe was full. It cannot wait for the
    /// pipe's end either, which a script's child process may be holding.
    void collect() {
        LogSplitter splitter;
        std::string bytes;
        for (bool is_last = false; !is_last;) {
            std::array<pollfd, 2> waiting{
                {{ending_.get(), POLLIN, 0}, {reading_.get(), POLLIN, 0}}};
            poll(waiting.data(), waiting.size(), -1);
            is_last = waiting[0].revents != 0;
            int available = 0;
            if (ioctl(reading_.get(), FIONREAD, &available) != 0 || available == 0) continue;
            bytes.resize(available);
            bytes.resize(std::max<ssize_t>(0, read(reading_.get(), bytes.data(), bytes.size())));
            for (const auto& entry : splitter.feed(bytes)) write(entry);
        }
        for (const auto& entry : splitter.flush()) write(entry);
        if (first_failure_) {
            show({log::Level::error, LogEntry::Origin::supervisor,
                  formatted("{}; part of the log went to stderr instead", *first_failure_)});
        }
    }

    /// Errors go to stderr too, so that a run never ends there without a word.
    void write(const LogEntry& entry) {
        if (!file_ || !filed(entry) || entry.level == log::Level::error) show(entry);
    }

    bool filed(const LogEntry& entry) {
        const auto now = std::chrono::system_clock::now();
        try {
            file_->write(json_ ? json_line(entry, now) : timed_lines(entry, now));
            file_is_failing_ = false;
        } catch (const std::exception& error) {
            if (!first_failure_) first_failure_ = error.what();
            if (!std::exchange(file_is_failing_, true)) {
                show({log::Level::warning, LogEntry::Origin::supervisor,
                      formatted("{}; the log goes to stderr until that is put right",
                                std::string_view(error.what()))});
            }
        }
        return !file_is_failing_;
    }

    void show(const LogEntry& entry) const {
        const auto lines =
            json_ ? json_line(entry, std::chrono::system_clock::now()) : plain_lines(entry);
        try {
            write_all(stderr_.get(), journal_ ? with_priority(entry.level, lines) : lines,
                      "stderr");
        } catch (const Error&) {
            return; // There is nowhere left to say so.
        }
    }

    bool json_;
    bool journal_;
    FileDescriptor stderr_;
    FileDescriptor ending_;
    FileDescriptor reading_;
    std::optional<LogFile> file_;
    bool file_is_failing_ = false;
    std::optional<std::string> first_failure_;
    std::thread thread_;
};

LogCollector::LogCollector(const LogOptions& options) {
    if (options.format != "text" && options.format != "json") {
        throw InputError("--log-format takes text or json, not '{}'", options.format);
    }
    const bool journal = stderr_is_the_journal();
    if (journal || options.format == "json" || !options.file.empty()) {
        pipe_ = std::make_unique<Pipe>(options, journal);
    }
}

LogCollector::~LogCollector() = default;

bool LogCollector::finish() { return !pipe_ || pipe_->finish(); }

void log_to_collector() {
    if (!environment_variable(collected_variable)) return;
    unsetenv(collected_variable);
    send_log_as(LogEntry::Origin::worker);
}

} // namespace kernhost
