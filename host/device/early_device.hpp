#pragma once

#include "device/open_device.hpp"

#include <thread>

namespace kernhost {

/// Starts the GPU on a thread of its own, which takes a few tenths of a second, so that Python can
/// start meanwhile. The context outlives it; a failure is left for `open_device` to meet and
/// report. The driver reads the environment, so nothing may change that meanwhile.
class EarlyDevice : Immovable {
public:
    EarlyDevice(const DeviceChoice& choice, LibrarySearch libraries);

private:
    std::jthread opening_;
};

} // namespace kernhost
