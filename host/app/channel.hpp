#pragma once

#include "core/files.hpp"
#include "core/immovable.hpp"

#include <chrono>
#include <mutex>

namespace kernhost {

/// One end of the socket between a supervisor and its worker, which carries whole messages.
class Channel : Immovable {
public:
    explicit Channel(FileDescriptor socket) : socket_(std::move(socket)) {}

    /// From any thread. Waits for room; false if the other end has gone.
    bool send(std::string_view message);
    /// The same for a few bytes, which are dropped rather than waited for.
    void send_if_room(std::string_view message);

    /// Empty if none is complete within `patience`. Valid until the next call.
    std::optional<std::string_view> receive(std::chrono::milliseconds patience);
    /// The other end has gone, and a message that it left unfinished is dropped.
    [[nodiscard]] bool ended() const { return ended_; }
    /// From now on, the other end's sends fail.
    void stop_receiving();

private:
    std::optional<std::string_view> take_message();

    FileDescriptor socket_;
    std::mutex sending_;
    std::string received_;
    std::size_t taken_ = 0;
    bool ended_ = false;
};

} // namespace kernhost
