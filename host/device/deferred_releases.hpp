#pragma once

#include "device/device.hpp"

#include <list>
#include <mutex>

namespace kernhost {

/// Holds objects until the device has finished with them, without waiting for it.
class DeferredReleases {
public:
    /// Also lets go of every earlier object whose event has passed.
    void add(std::unique_ptr<Event> finished, std::shared_ptr<void> object);

private:
    struct Entry {
        std::unique_ptr<Event> finished;
        std::shared_ptr<void> object;
    };
    std::mutex mutex_;
    std::list<Entry> entries_;
};

} // namespace kernhost
