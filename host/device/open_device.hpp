#pragma once

#include "core/library_search.hpp"
#include "device/device.hpp"

namespace kernhost {

struct DeviceChoice {
    /// Empty for "auto".
    std::optional<DeviceKind> kind;
    int ordinal = 0;

    /// Reads "auto", "cpu", "cuda" or "cuda:N". Throws InputError.
    static DeviceChoice parse(std::string_view text);
};

/// "auto" logs what it chose and why; "cuda" throws InputError rather than fall back.
std::shared_ptr<Device> open_device(const DeviceChoice& choice, const LibrarySearch& libraries);

/// "cpu" or "cuda:N".
std::string device_label(const DeviceInfo& info);

} // namespace kernhost
