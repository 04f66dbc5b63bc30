#include "core/progress_bar.hpp"

#include "core/log_handler.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace kernhost {
namespace {

constexpr std::size_t bar_width = 30;
constexpr std::chrono::milliseconds redraw_interval{50};

/// A process claims the terminal's last line by a record lock on the terminal, which needs no
/// message to its supervisor and ends if the process dies. Returns the kind that fcntl leaves.
int lock_terminal(int command, int kind) {
    struct flock whole{.l_type = static_cast<short>(kind), .l_whence = SEEK_SET};
    return fcntl(STDERR_FILENO, command, &whole) == 0 ? whole.l_type : F_UNLCK;
}

/// A line that wraps cannot be redrawn.
std::string cut_to_terminal(std::string line) {
    winsize size{};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return line;
    auto length = std::min<std::size_t>(line.size(), size.ws_col - 1);
    const auto is_inside_character = [&] { return (line[length] & 0xC0) == 0x80; };
    while (length > 0 && is_inside_character()) --length;
    line.resize(length);
    return line;
}

/// The cursor is left at the line's start, so that whatever is written next replaces the bar.
void replace_line(std::string_view text) {
    std::ignore = std::fputs(formatted("\r{}\x1b[K\r", text).c_str(), stderr);
}

} // namespace

ProgressBar::ProgressBar(std::string title, std::size_t total, Clock::duration log_interval)
    : title_(std::move(title)), total_(total),
      on_terminal_(isatty(STDERR_FILENO) != 0 && log::enabled(log::Level::info) &&
                   !log::has_handler()),
      interval_(on_terminal_ ? redraw_interval : log_interval) {
    if (on_terminal_) {
        draw();
    } else {
        log::info("{}: {}", title_, counted(total_, "step"));
    }
}

ProgressBar::~ProgressBar() {
    if (!on_terminal_ || terminal_shows_another_bar()) return;
    replace_line("");
    lock_terminal(F_SETLK, F_UNLCK);
}

void ProgressBar::advance() {
    const std::scoped_lock lock(mutex_);
    done_ = std::min(done_ + 1, total_);
    const auto now = Clock::now();
    if (now - shown_ < interval_) return;
    shown_ = now;
    if (on_terminal_) {
        draw();
    } else {
        log::info("{}: {} of {}", title_, done_, counted(total_, "step"));
    }
}

void ProgressBar::draw() const {
    if (terminal_shows_another_bar()) return;
    lock_terminal(F_SETLK, F_WRLCK);
    const auto filled = total_ == 0 ? bar_width : done_ * bar_width / total_;
    replace_line(
        cut_to_terminal(formatted("[{}{}] {}/{} {}", std::string(filled, '#'),
                                  std::string(bar_width - filled, '.'), done_, total_, title_)));
}

bool terminal_shows_another_bar() { return lock_terminal(F_GETLK, F_WRLCK) != F_UNLCK; }

} // namespace kernhost
