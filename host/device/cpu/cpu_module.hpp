#pragma once

#include "device/cpu/abi/module_abi.hpp"
#include "device/device.hpp"

namespace kernhost::cpu {

class CheckedModule;

class CpuKernel final : public Kernel {
public:
    /// `entry` shares ownership of its module.
    CpuKernel(std::shared_ptr<const kernhost_abi::KernelEntry> entry, const CheckedModule* checked)
        : entry_(std::move(entry)), checked_(checked) {}

    [[nodiscard]] unsigned max_threads_per_block() const override { return entry_->max_threads; }
    [[nodiscard]] int attribute(int attribute) const override;
    void set_attribute(int /*attribute*/, int /*value*/) const override {}
    void prefer_cache(int /*preference*/) const override {}
    [[nodiscard]] std::optional<std::vector<ParameterPlace>> parameter_places() const override {
        return std::nullopt;
    }
    [[nodiscard]] const kernhost_abi::KernelEntry& entry() const { return *entry_; }
    /// Null unless it was compiled in the debug mode.
    [[nodiscard]] const CheckedModule* checked_module() const { return checked_; }

private:
    std::shared_ptr<const kernhost_abi::KernelEntry> entry_;
    const CheckedModule* checked_;
};

/// Loads a shared object that the cpu back end made. Each call gives a copy with its own globals.
std::shared_ptr<Module> load_module(std::string_view image);

/// The kernel that `launch` runs. Throws Error for a launch that a GPU would refuse.
const kernhost_abi::KernelEntry& checked_kernel(const Launch& launch);

} // namespace kernhost::cpu
