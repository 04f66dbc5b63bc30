#include "compile/nvrtc/nvrtc_choice.hpp"

#include "core/error.hpp"

#include <algorithm>

namespace kernhost {
namespace {

constexpr int major_of(int version) { return version / 1000; }

std::string how_to_install(const DeviceInfo& device) {
    constexpr int oldest_architecture_of_cuda_13 = 75;
    int major = device.driver_version != 0 ? major_of(device.driver_version) : 12;
    if (device.architecture < oldest_architecture_of_cuda_13) major = std::min(major, 12);
    auto advice = formatted("Install NVRTC {} from NVIDIA's CUDA toolkit or JetPack (the package "
                            "cuda-nvrtc)",
                            major);
    if (major >= 11) {
        advice += formatted(", or run `pip install --target DIR {}` and pass --site DIR",
                            major >= 13 ? formatted("'nvidia-cuda-nvrtc=={}.*'", major)
                                        : formatted("nvidia-cuda-nvrtc-cu{}", major));
    }
    return advice + ". KERNHOST_NVRTC names a copy that is somewhere else";
}

} // namespace

bool driver_loads(int driver_version, int nvrtc_version, bool cubin) {
    if (driver_version == 0) return true;
    // A driver loads cubins from all of its own major version, but no PTX newer than itself.
    return cubin ? major_of(nvrtc_version) <= major_of(driver_version)
                 : nvrtc_version <= driver_version;
}

CodeTarget code_target(const NvrtcAbilities& nvrtc, const DeviceInfo& device) {
    const auto version = cuda_version_text(nvrtc.version);
    int architecture = 0;
    for (const int known : nvrtc.architectures) {
        if (known <= device.architecture) architecture = std::max(architecture, known);
    }
    if (architecture == 0) {
        throw Error("version {} no longer compiles for sm_{}", version, device.architecture);
    }
    const CodeTarget target{.architecture = architecture,
                            .cubin = nvrtc.makes_cubin && architecture == device.architecture};
    if (!driver_loads(device.driver_version, nvrtc.version, target.cubin)) {
        throw Error("version {} is too new for the driver, which is for CUDA {}", version,
                    cuda_version_text(device.driver_version));
    }
    return target;
}

void throw_nvrtc_not_found(const LibrarySearch& libraries, const DeviceInfo& device) {
    std::string places;
    for (const auto& folder : libraries.folders()) places += "\n  " + folder.string();
    throw Error("NVRTC, the compiler for GPU kernels, was not found: there is no libnvrtc.so in "
                "the CUDA, conda, system or --site folders{}{}\n{}",
                places.empty() ? '.' : ':', places, how_to_install(device));
}

ChosenNvrtc choose_nvrtc(std::span<const fs::path> installed, const DeviceInfo& device) {
    std::optional<ChosenNvrtc> best;
    std::string refusals;
    for (const auto& path : installed) {
        try {
            const NvrtcLibrary library(path);
            const auto target = code_target(library.abilities(), device);
            if (!best || target.cubin) best = {.library = library, .target = target};
            if (target.cubin) break;
        } catch (const Error& error) {
            refusals += formatted("\n  {}: {}", path.string(), std::string_view(error.what()));
        }
    }
    if (best) return std::move(*best);
    throw Error("no installed NVRTC can compile kernels for sm_{}:{}\n{}", device.architecture,
                refusals, how_to_install(device));
}

} // namespace kernhost
