#pragma once

#include "compile/backend.hpp"
#include "compile/nvrtc/carried_nvrtc.hpp"
#include "compile/nvrtc/nvrtc_choice.hpp"

#include <mutex>

namespace kernhost {

struct NvrtcToolchain {
    ChosenNvrtc nvrtc;
    /// Empty when it has no toolkit's headers.
    std::vector<fs::path> include_path;
    bool is_carried = false;
};

/// Decides between the NVRTC that kernhost carries and the best installed one, and loads each only
/// when it is needed. KERNHOST_NVRTC rules out all but the one that it names. Safe to call from
/// several threads.
class NvrtcToolchains : Immovable {
public:
    NvrtcToolchains(DeviceInfo device, LibrarySearch libraries,
                    std::optional<CarriedNvrtc> carried);

    /// Made of all that decides the choice, so that a cache hit need not unpack or load anything.
    /// Throws MissingCompiler when there is no NVRTC to choose from.
    std::string identity();

    /// The one to try first. Throws MissingCompiler when none suits the device.
    const NvrtcToolchain& first_for(const TranslationUnit& unit);
    /// The one for a source that `first` refused, or null. An installed NVRTC may have the
    /// toolkit's headers, or a feature that the carried version lacks.
    const NvrtcToolchain* second_after(const NvrtcToolchain& first);

private:
    /// A toolchain, or why there is none; or neither, until it has been tried.
    struct Attempt {
        std::optional<NvrtcToolchain> toolchain;
        std::string failure;
    };

    const std::vector<fs::path>& installed_files();
    const NvrtcToolchain* installed();
    const NvrtcToolchain* carried();
    bool installed_is_better_for(const TranslationUnit& unit);
    [[noreturn]] void throw_unsuited() const;

    DeviceInfo device_;
    LibrarySearch libraries_;
    /// Empty too if it does not suit the device.
    std::optional<CarriedNvrtc> packed_;
    std::mutex mutex_;
    std::optional<std::vector<fs::path>> installed_files_;
    std::string identity_;
    Attempt carried_;
    Attempt installed_;
};

} // namespace kernhost
