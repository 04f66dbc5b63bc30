#pragma once

#include "execution/frame.hpp"

#include <span>

namespace kernhost {

/// Which frames of a pipeline's sources may pass its stages together.
///
/// Sources are dealt into fixed cohorts, and batches come in few sizes, because each size, and for
/// a stage with state each set of sources, needs a recording of its own.
class BatchRules {
public:
    /// Every frame alone.
    BatchRules() = default;
    /// `models_batch` is false if a model stage takes one frame at a time.
    BatchRules(const PipelineSpec& spec, bool models_batch, bool on_gpu);

    /// The sources that may share a batch with this one, itself too. Empty if it is always alone.
    [[nodiscard]] std::span<const SourceId> cohort_of(SourceId source) const;
    [[nodiscard]] bool forms_batches() const { return !cohorts_.empty(); }
    [[nodiscard]] bool may_share(const Frame& one, const Frame& other) const;
    [[nodiscard]] bool allows(std::span<const Frame> frames) const;
    /// How many of that many waiting frames of the cohort to take.
    [[nodiscard]] static std::size_t size_for(std::size_t waiting, std::size_t cohort_size);
    /// Every size that a batch can have, smallest first.
    [[nodiscard]] std::set<std::size_t> sizes() const;
    /// How long a frame may wait for the rest of its cohort.
    [[nodiscard]] std::chrono::microseconds wait() const { return wait_; }

private:
    std::vector<std::vector<SourceId>> cohorts_;
    BySource<std::size_t> cohort_numbers_;
    /// Those of the `every:` groups.
    std::vector<std::int64_t> periods_;
    std::chrono::microseconds wait_{};
};

/// How many hang timeouts a batch of that size may take.
double frame_allowance(std::size_t batch_size);

} // namespace kernhost
