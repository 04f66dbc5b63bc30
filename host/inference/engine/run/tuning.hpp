#pragma once

#include "inference/engine/run/trial_run.hpp"

namespace kernhost::engine {

/// Times a few tilings of each dense layer, and keeps the fastest. All of them give the same bits.
class Tuning {
public:
    /// As many as the cores compile in a few seconds, or KERNHOST_ENGINE_TILINGS for each layer.
    /// Throws InputError for a wrong setting.
    Tuning(const Plan& plan, const Choices& choices, DeviceKind device);

    /// Empty if there is nothing to choose from.
    [[nodiscard]] std::vector<const KernelCode*> kernels() const;
    /// `modules` has those kernels.
    void choose(Choices& choices, const LoadedPlan& loaded, TrialRun& trial, const Modules& modules,
                Device& device) const;

private:
    struct Candidate {
        std::size_t step = 0;
        NodeId layer = 0;
        Tiling tiling;
        KernelCode code;
    };

    std::vector<Candidate> candidates_;
};

} // namespace kernhost::engine
