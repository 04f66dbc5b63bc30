#include "device/buffer.hpp"

#include "core/error.hpp"
#include "core/log.hpp"

#include <algorithm>
#include <utility>

namespace kernhost {

Buffer::Buffer(std::shared_ptr<Device> device, DevicePtr address, std::size_t size,
               PendingUses uses)
    : device_(std::move(device)), address_(address), size_(size), uses_(std::move(uses)) {
    summarise_uses();
}

std::byte* Buffer::host() const { return reinterpret_cast<std::byte*>(address_); }

void Buffer::summarise_uses() {
    const auto* last = uses_.readers.empty() ? uses_.writer.get() : uses_.readers.back().get();
    may_read_.store(uses_.peer ? nullptr : last, std::memory_order_release);
    may_write_.store(uses_.peer || !uses_.readers.empty() ? nullptr : last,
                     std::memory_order_release);
    has_peer_.store(uses_.peer != nullptr, std::memory_order_release);
}

void Buffer::order_use(const std::shared_ptr<Stream>& stream, Access access) {
    require_usable();
    wait_for_untracked_loans();
    const std::scoped_lock lock(mutex_);
    const auto follow = [&](const std::shared_ptr<Stream>& earlier) {
        if (earlier && earlier != stream) stream->wait(*earlier);
    };
    follow(uses_.peer);
    // A reader has already waited for the writer.
    const bool is_reader = std::ranges::find(uses_.readers, stream) != uses_.readers.end();
    if (!is_reader) follow(uses_.writer);
    if (access == Access::write) {
        std::ranges::for_each(uses_.readers, follow);
        uses_.readers.clear();
        uses_.writer = stream;
    } else if (!is_reader) {
        uses_.readers.push_back(stream);
    }
    summarise_uses();
}

void Buffer::hold_peer_back(Stream& stream) {
    const std::scoped_lock lock(mutex_);
    if (uses_.peer && uses_.peer.get() != &stream) uses_.peer->wait(stream);
}

void Buffer::wait() {
    require_usable();
    wait_for_untracked_loans();
    std::unique_lock lock(mutex_);
    const PendingUses uses = uses_;
    lock.unlock();
    if (uses.peer) uses.peer->synchronize();
    if (uses.writer) uses.writer->synchronize();
    for (const auto& reader : uses.readers) reader->synchronize();
}

void Buffer::settle() {
    const std::scoped_lock lock(mutex_);
    uses_ = {};
    summarise_uses();
}

void Buffer::share_with(std::shared_ptr<Stream> peer) {
    begin_use(peer, Access::write);
    const std::scoped_lock lock(mutex_);
    uses_.peer = std::move(peer);
    summarise_uses();
}

void Buffer::stop_sharing() {
    if (!has_peer_) return;
    const std::scoped_lock lock(mutex_);
    // As the writer, because every later use must wait for it; it has waited for all earlier ones.
    if (uses_.peer) uses_ = {.writer = std::move(uses_.peer)};
    summarise_uses();
}

void Buffer::end_untracked_loan() {
    untracked_work_ = true;
    --untracked_loans_;
}

void Buffer::require_usable() const {
    if (!revoked_) return;
    throw InputError("this memory is the application's, which has taken it back; to keep a pushed "
                     "picture or a lent array, keep its copy()");
}

void Buffer::wait_for_untracked_loans() {
    if (untracked_loans_ > 0 || untracked_work_.exchange(false)) device_->synchronize();
}

PendingUses Buffer::take_uses() {
    try {
        wait_for_untracked_loans();
    } catch (const std::exception& error) {
        log::debug("while freeing a buffer: {}", std::string_view(error.what()));
    }
    stop_sharing();
    return std::exchange(uses_, {});
}

} // namespace kernhost
