#pragma once

#include "device/cuda/context.hpp"

#include <array>

namespace kernhost::cuda {

std::shared_ptr<Module> load_cuda_module(SharedContext context, std::string_view image);

/// A launch in the driver's terms. It points into the Launch, which must outlive it.
class DriverLaunch : Immovable {
public:
    explicit DriverLaunch(const Launch& launch);

    [[nodiscard]] const KernelNodeParams& params() const { return params_; }

private:
    std::size_t argument_bytes_;
    std::array<void*, 5> extra_;
    KernelNodeParams params_;
};

} // namespace kernhost::cuda
