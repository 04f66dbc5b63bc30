#pragma once

#include "device/device.hpp"

#include <atomic>
#include <mutex>

namespace kernhost {

enum class Access : std::uint8_t { read, write };

/// The streams that may still be at work on a piece of memory. It stays with the memory in the
/// pool, which is the fence that holds the next owner back.
struct PendingUses {
    std::shared_ptr<Stream> writer;
    std::vector<std::shared_ptr<Stream>> readers;
    /// Another library's stream, which may be given work on the memory at any time.
    std::shared_ptr<Stream> peer;
};

/// Owns memory and orders the streams that use it, so that callers need no events of their own.
class Buffer : Immovable {
public:
    Buffer(std::shared_ptr<Device> device, DevicePtr address, std::size_t size,
           PendingUses uses = {});
    virtual ~Buffer() = default;

    [[nodiscard]] DevicePtr address() const { return address_; }
    [[nodiscard]] std::size_t size() const { return size_; }
    /// Valid for pinned memory, and for any memory of the cpu device.
    [[nodiscard]] std::byte* host() const;
    [[nodiscard]] virtual bool is_pinned() const { return false; }

    /// Call before giving `stream` work on the buffer: it waits for conflicting earlier work.
    void begin_use(const std::shared_ptr<Stream>& stream, Access access) {
        const auto& ready = access == Access::write ? may_write_ : may_read_;
        if (ready != stream.get() || revoked_ || untracked_loans_ > 0 || untracked_work_) {
            order_use(stream, access);
        }
    }
    /// Call after giving it that work: a peer's later work waits for it.
    void end_use(Stream& stream) {
        if (has_peer_) hold_peer_back(stream);
    }
    /// Blocks until the host may touch the memory.
    void wait();
    /// Declares that all work on the buffer has finished and that no other library holds it.
    void settle();

    /// From now on every use is ordered against `peer`, in both directions.
    void share_with(std::shared_ptr<Stream> peer);
    /// Ends that; work that the peer has already been given is still waited for.
    void stop_sharing();
    [[nodiscard]] bool has_peer() const { return has_peer_; }
    /// Brackets a loan to a stream that may be destroyed without notice, and so cannot be waited
    /// for: the first use after it, and every use during it, waits for the whole device.
    void begin_untracked_loan() { ++untracked_loans_; }
    void end_untracked_loan();

    /// Counts the views that scripts hold. A lane gives up a buffer that a script has kept.
    void add_holder() { ++holders_; }
    void remove_holder() { --holders_; }
    [[nodiscard]] bool held() const { return holders_ > 0; }

    /// An application has taken its memory back, so `begin_use` and `wait` throw from now on.
    void revoke() { revoked_ = true; }
    /// Throws InputError after `revoke`.
    void require_usable() const;

protected:
    /// For the destructor of a buffer whose memory lives on.
    PendingUses take_uses();

private:
    void order_use(const std::shared_ptr<Stream>& stream, Access access);
    void hold_peer_back(Stream& stream);
    void wait_for_untracked_loans();
    /// Call with the lock, after changing `uses_`.
    void summarise_uses();

    std::shared_ptr<Device> device_;
    DevicePtr address_;
    std::size_t size_;
    std::mutex mutex_;
    PendingUses uses_;
    // What `uses_` comes to, so that the usual use takes no lock: a stream that has nothing to wait
    // for and is on record already.
    std::atomic<const Stream*> may_write_ = nullptr;
    std::atomic<const Stream*> may_read_ = nullptr;
    std::atomic<bool> has_peer_ = false;
    std::atomic<int> holders_ = 0;
    std::atomic<int> untracked_loans_ = 0;
    std::atomic<bool> untracked_work_ = false;
    std::atomic<bool> revoked_ = false;
};

} // namespace kernhost
