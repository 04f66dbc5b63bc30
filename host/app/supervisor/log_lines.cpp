#include "app/supervisor/log_lines.hpp"

#include "core/json_text.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace kernhost {
namespace {

// ASCII's record and unit separators. A frame is the first, two digits, the message and a newline.
constexpr char frame_start = '\x1e';
constexpr char inner_newline = '\x1f';
/// Container runtimes and the journal cut longer lines, and so would break the JSON.
constexpr std::size_t longest_output_line = 8192;
constexpr std::size_t longest_frame = std::size_t{1} << 20U;

constexpr std::array level_names{"debug", "info", "warning", "error"};
constexpr std::array origin_names{"supervisor", "worker", "output"};
constexpr std::array priorities{"<7>", "<6>", "<4>", "<3>"};

LogEntry unframed(std::string frame) {
    const auto digit = [&](std::size_t at) { return static_cast<std::size_t>(frame[at] - '0'); };
    if (frame.size() < 2 || digit(0) >= level_names.size() || digit(1) >= origin_names.size()) {
        return {.message = std::move(frame)};
    }
    std::ranges::replace(frame, inner_newline, '\n');
    return {static_cast<log::Level>(digit(0)), static_cast<LogEntry::Origin>(digit(1)),
            frame.substr(2)};
}

bool continues_a_character(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

std::string utc(std::chrono::system_clock::time_point time) {
    return std::format("{:%FT%TZ}", std::chrono::floor<std::chrono::milliseconds>(time));
}

std::string labelled(const LogEntry& entry) {
    if (entry.level < log::Level::warning) return entry.message;
    return formatted("{}: {}", level_names.at(static_cast<std::size_t>(entry.level)),
                     entry.message);
}

} // namespace

std::string framed(const LogEntry& entry) {
    auto text = entry.message;
    std::ranges::replace(text, frame_start, ' ');
    std::ranges::replace(text, '\n', inner_newline);
    return formatted("{}{}{}{}\n", frame_start, static_cast<int>(entry.level),
                     static_cast<int>(entry.origin), text);
}

std::vector<LogEntry> LogSplitter::feed(std::string_view bytes) {
    std::vector<LogEntry> entries;
    for (const char byte : bytes) {
        const bool is_mark = byte == '\n' || byte == frame_start;
        if (in_frame_ && (is_mark || frame_.size() == longest_frame)) {
            entries.push_back(unframed(std::exchange(frame_, {})));
            in_frame_ = false;
            if (byte == '\n') continue;
        }
        const bool is_long =
            output_.size() >= longest_output_line + (continues_a_character(byte) ? 3 : 0);
        if (!in_frame_ && !output_.empty() && (byte == '\n' || is_long)) {
            entries.push_back({.message = std::exchange(output_, {})});
        }
        if (byte == frame_start) in_frame_ = true;
        if (!is_mark) (in_frame_ ? frame_ : output_) += byte;
    }
    return entries;
}

std::vector<LogEntry> LogSplitter::flush() { return feed("\n\n"); }

std::string json_line(const LogEntry& entry, std::chrono::system_clock::time_point time) {
    return formatted(R"({{"version":1,"time":"{}","level":"{}","origin":"{}","message":{}}})"
                     "\n",
                     utc(time), level_names.at(static_cast<std::size_t>(entry.level)),
                     origin_names.at(static_cast<std::size_t>(entry.origin)),
                     json_string(entry.message));
}

std::string plain_lines(const LogEntry& entry) {
    return (entry.origin == LogEntry::Origin::output ? "" : "kernhost: ") + labelled(entry) + '\n';
}

std::string timed_lines(const LogEntry& entry, std::chrono::system_clock::time_point time) {
    return utc(time) + ' ' + plain_lines(entry);
}

std::string with_priority(log::Level level, std::string_view lines) {
    std::string marked;
    for (const char byte : lines) {
        if (marked.empty() || marked.back() == '\n') {
            marked += priorities.at(static_cast<std::size_t>(level));
        }
        marked += byte;
    }
    return marked;
}

} // namespace kernhost
