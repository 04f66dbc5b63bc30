#pragma once

#include "device/array.hpp"

#include <list>
#include <mutex>

namespace kernhost {

/// The input shapes that a model has been run on lately. Any thread may use it.
class MetShapes {
public:
    struct Entry {
        /// The size of the batch that brought them.
        std::size_t frames = 0;
        std::vector<Shape> inputs;

        bool operator==(const Entry&) const = default;
    };

    void add(Entry entry) {
        const std::scoped_lock lock(mutex_);
        entries_.remove(entry);
        if (entries_.size() == most_entries) entries_.pop_front();
        entries_.push_back(std::move(entry));
    }

    /// The most recent is last.
    [[nodiscard]] std::vector<Entry> entries() const {
        const std::scoped_lock lock(mutex_);
        return {entries_.begin(), entries_.end()};
    }

private:
    /// A folder of pictures can bring a new size with every frame.
    static constexpr std::size_t most_entries = 64;

    mutable std::mutex mutex_;
    std::list<Entry> entries_;
};

} // namespace kernhost
