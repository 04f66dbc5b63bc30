#include "app/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace kernhost {
namespace {

std::string framed(std::string_view message) {
    const std::size_t size = message.size();
    return std::string(reinterpret_cast<const char*>(&size), sizeof size).append(message);
}

} // namespace

bool Channel::send(std::string_view message) {
    const auto whole = framed(message);
    const std::scoped_lock lock(sending_);
    for (std::string_view left = whole; !left.empty();) {
        const auto count = ::send(socket_.get(), left.data(), left.size(), MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR) return false;
        if (count > 0) left.remove_prefix(count);
    }
    return true;
}

void Channel::send_if_room(std::string_view message) {
    const auto whole = framed(message);
    const std::scoped_lock lock(sending_);
    ::send(socket_.get(), whole.data(), whole.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::optional<std::string_view> Channel::take_message() {
    const auto left = std::string_view(received_).substr(taken_);
    std::size_t size = 0;
    if (left.size() < sizeof size) return std::nullopt;
    std::memcpy(&size, left.data(), sizeof size);
    if (left.size() - sizeof size < size) return std::nullopt;
    taken_ += sizeof size + size;
    return left.substr(sizeof size, size);
}

std::optional<std::string_view> Channel::receive(std::chrono::milliseconds patience) {
    while (true) {
        if (const auto message = take_message()) return message;
        received_.erase(0, std::exchange(taken_, 0));
        pollfd waiting{socket_.get(), POLLIN, 0};
        if (ended_ || poll(&waiting, 1, static_cast<int>(patience.count())) <= 0)
            return std::nullopt;
        std::array<char, 65536> buffer; // NOLINT(cppcoreguidelines-pro-type-member-init)
        const auto count = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
        if (count > 0) received_.append(buffer.data(), count);
        ended_ = count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN);
    }
}

void Channel::stop_receiving() { shutdown(socket_.get(), SHUT_RD); }

} // namespace kernhost
