#pragma once

#include "compile/nvrtc/nvrtc_library.hpp"
#include "core/runtime_layout.hpp"

namespace kernhost {

/// The NVRTC inside the x86-64 file. A description in the runtime says what it can do, so that only
/// a compilation needs it unpacked. cmake/runtime/nvrtc.py makes both.
class CarriedNvrtc {
public:
    /// Empty when the runtime carries none. It would be unpacked under `cache`.
    static std::optional<CarriedNvrtc> in(const RuntimeLayout& runtime, const fs::path& cache);

    [[nodiscard]] const NvrtcAbilities& abilities() const { return abilities_; }
    /// Names its contents.
    [[nodiscard]] std::string checksum() const { return folder_.filename(); }

    /// Unpacks it first, unless some process has. Throws Error with the cause and the remedy.
    [[nodiscard]] NvrtcLibrary load() const;

private:
    CarriedNvrtc() = default;

    fs::path runtime_;
    fs::path folder_;
    NvrtcAbilities abilities_;
};

} // namespace kernhost
