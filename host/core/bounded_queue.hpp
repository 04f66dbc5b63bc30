#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

namespace kernhost {

/// Hands items between threads; a full queue holds the producer back.
template <class Item> class BoundedQueue {
public:
    explicit BoundedQueue(std::size_t capacity) : capacity_(capacity) {}

    /// Waits for room. Returns false, dropping the item, once the queue is closed.
    bool push(Item item) {
        std::unique_lock lock(mutex_);
        has_room_.wait(lock, [&] { return closed_ || items_.size() < capacity_; });
        if (closed_) return false;
        items_.push_back(std::move(item));
        has_items_.notify_one();
        return true;
    }

    /// Waits for an item. Empty once the queue is closed and drained.
    std::optional<Item> pop() {
        std::unique_lock lock(mutex_);
        has_items_.wait(lock, [&] { return closed_ || !items_.empty(); });
        if (items_.empty()) return std::nullopt;
        std::optional<Item> item(std::move(items_.front()));
        items_.pop_front();
        has_room_.notify_one();
        return item;
    }

    void close() {
        const std::scoped_lock lock(mutex_);
        closed_ = true;
        has_room_.notify_all();
        has_items_.notify_all();
    }

private:
    std::size_t capacity_;
    std::mutex mutex_;
    std::condition_variable has_room_;
    std::condition_variable has_items_;
    std::deque<Item> items_;
    bool closed_ = false;
};

} // namespace kernhost
