#pragma once

#include "compile/nvrtc/nvrtc_library.hpp"
#include "core/library_search.hpp"
#include "device/device.hpp"

namespace kernhost {

/// What to ask NVRTC for.
struct CodeTarget {
    int architecture = 0;
    /// Otherwise PTX, which the driver compiles when the module is loaded.
    bool cubin = false;

    bool operator==(const CodeTarget&) const = default;
};

/// A `driver_version` of 0, which means unknown, loads anything.
bool driver_loads(int driver_version, int nvrtc_version, bool cubin);

/// The best code from this NVRTC that the device will load. Throws Error with why there is none.
CodeTarget code_target(const NvrtcAbilities& nvrtc, const DeviceInfo& device);

struct ChosenNvrtc {
    NvrtcLibrary library;
    CodeTarget target;
};

/// Throws Error, saying where it was looked for and how to get one.
[[noreturn]] void throw_nvrtc_not_found(const LibrarySearch& libraries, const DeviceInfo& device);

/// The first that makes a cubin for the device, else the first whose PTX loads. Throws Error with
/// what is wrong with each.
ChosenNvrtc choose_nvrtc(std::span<const fs::path> installed, const DeviceInfo& device);

} // namespace kernhost
