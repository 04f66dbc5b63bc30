#pragma once

#include "core/immovable.hpp"
#include "outputs/segments.hpp"

#include <chrono>

namespace kernhost {

/// The file of --log-file. With `?rotate=` it is numbered segments, as an output is. Without, it is
/// appended to, and made again when something like logrotate has moved it.
class LogFile : Immovable {
public:
    /// Throws InputError.
    explicit LogFile(const Target& target);
    ~LogFile();

    /// Whole lines, which stay in one file. Throws Error, and can be tried again.
    void write(std::string_view lines);

private:
    using Clock = std::chrono::steady_clock;

    [[nodiscard]] bool has_moved() const;
    [[nodiscard]] std::uint64_t size() const;
    void open_next();

    fs::path path_;
    Rotation rotation_;
    std::optional<Segments> segments_;
    FileDescriptor file_;
    Clock::time_point opened_;
};

} // namespace kernhost
