#include "outputs/output_claim.hpp"

namespace kernhost {

struct OutputClaim::Locks {};

OutputClaim::OutputClaim(const PipelineSpec& spec, Earlier /*earlier*/)
    : results_(spec.sources.size()) {}

OutputClaim::~OutputClaim() = default;

} // namespace kernhost
