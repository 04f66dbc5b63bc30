#include "core/files.hpp"
#include "core/log_handler.hpp"
#include "core/progress_bar.hpp"

#include <catch2/catch_test_macros.hpp>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

namespace kernhost {
namespace {

/// Stands in for stderr while it lives.
class Terminal : Immovable {
public:
    explicit Terminal(unsigned short columns) {
        REQUIRE(unlockpt(screen_.get()) == 0);
        const winsize size{.ws_col = columns};
        ioctl(screen_.get(), TIOCSWINSZ, &size);
        const FileDescriptor line(open(ptsname(screen_.get()), O_RDWR | O_NOCTTY));
        dup2(line.get(), STDERR_FILENO);
    }
    ~Terminal() { dup2(stderr_.get(), STDERR_FILENO); }

    /// All that was written since the last call.
    [[nodiscard]] std::string shown() const {
        write_all(STDERR_FILENO, "$", "the terminal");
        std::string text;
        for (char byte = 0; read(screen_.get(), &byte, 1) == 1 && byte != '$';) text += byte;
        return text;
    }

private:
    FileDescriptor stderr_{dup(STDERR_FILENO)};
    FileDescriptor screen_{posix_openpt(O_RDWR | O_NOCTTY)};
};

bool another_process_sees_a_bar() {
    const pid_t child = fork();
    if (child == 0) _exit(terminal_shows_another_bar() ? 1 : 0);
    int status = 0;
    waitpid(child, &status, 0);
    return status != 0;
}

TEST_CASE("on a terminal, progress is one line that fits, redraws and goes away") {
    const Terminal terminal(44);
    {
        ProgressBar bar("compiling a model", 2);
        CHECK(terminal.shown() == "\r[..............................] 0/2 compil\x1b[K\r");
        std::this_thread::sleep_for(std::chrono::milliseconds(60));
        bar.advance();
        CHECK(terminal.shown() == "\r[###############...............] 1/2 compil\x1b[K\r");
        CHECK(another_process_sees_a_bar());
    }
    CHECK(terminal.shown() == "\r\x1b[K\r");
    CHECK_FALSE(another_process_sees_a_bar());
}

TEST_CASE("where the log is collected, progress is a line at the start and then a rare one") {
    const Terminal terminal(80);
    std::vector<std::string> heard;
    log::set_handler([&](auto /*level*/, auto message) { heard.emplace_back(message); });
    ProgressBar("rare", 2, std::chrono::hours(1)).advance();
    {
        ProgressBar bar("often", 2, {});
        const std::jthread first(&ProgressBar::advance, &bar);
        const std::jthread second(&ProgressBar::advance, &bar);
    }
    log::set_handler({});
    CHECK(heard == decltype(heard){"rare: 2 steps", "often: 2 steps", "often: 1 of 2 steps",
                                   "often: 2 of 2 steps"});
    CHECK(terminal.shown().empty());
}

} // namespace
} // namespace kernhost
