#pragma once

#include "core/immovable.hpp"

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

namespace kernhost {

/// A recursive lock that serves threads in the order in which they came. With a plain mutex, a
/// scheduler that always has another frame would keep every other thread out.
class Turns : Immovable {
public:
    void lock() {
        std::unique_lock lock(mutex_);
        if (holder_ != std::this_thread::get_id()) {
            const auto ticket = next_ticket_++;
            moved_on_.wait(lock, [&] { return serving_ == ticket; });
            holder_ = std::this_thread::get_id();
        }
        ++depth_;
    }

    void unlock() {
        const std::scoped_lock lock(mutex_);
        if (--depth_ > 0) return;
        holder_ = {};
        ++serving_;
        moved_on_.notify_all();
    }

private:
    std::mutex mutex_;
    std::condition_variable moved_on_;
    std::uint64_t next_ticket_ = 0;
    std::uint64_t serving_ = 0;
    std::thread::id holder_;
    int depth_ = 0;
};

} // namespace kernhost
