#pragma once

#include "compile/includes.hpp"

// An app's kernels are at KIND/KEY.module. KEY is the source's placeless hash, and KIND is "cpu",
// or a target and NVRTC's version, as in "sm_87-12060" for cubins and "compute_75-13000" for PTX.

namespace kernhost {

/// Those of `kinds` that the device can load, best first.
std::vector<std::string> loadable_kinds(std::span<const std::string> kinds,
                                        const DeviceInfo& device);

class PrecompiledKernels {
public:
    PrecompiledKernels(fs::path folder, const DeviceInfo& device);

    [[nodiscard]] std::optional<CompiledModule> find(const std::string& key) const;
    /// For the user, when `find` has found nothing.
    [[nodiscard]] std::string why_missing() const;

private:
    fs::path folder_;
    DeviceInfo device_;
    std::vector<std::string> kinds_;
    std::vector<std::string> loadable_;
};

/// Compiles `source` into a KIND's folder. With `as_ptx`, native code gives way to PTX.
void precompile(const Compiler& compiler, ResolvedSource source, const DeviceInfo& target,
                bool as_ptx, const fs::path& folder);

} // namespace kernhost
