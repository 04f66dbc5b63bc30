#pragma once

#include "outputs/earlier/holding.hpp"
#include "outputs/output_claim.hpp"

namespace kernhost {

/// Names in a folder that only one output may write at a time. "gate-*.jpg" stands for a series.
struct Place {
    fs::path folder;
    std::vector<std::string> names;
};

/// The place of one file, by whichever link it is named. A stream has no names.
Place place_of(const fs::path& file);

/// An output on disk, which OutputClaim asks about it. Neither question changes anything.
class FileSink : public Sink {
public:
    [[nodiscard]] virtual std::vector<Place>
    places(std::span<const SourceSummary> sources) const = 0;
    /// What this output alone holds, by source. Throws InputError where `start` would refuse.
    [[nodiscard]] virtual BySource<EarlierResults>
    earlier_results(std::span<const SourceSummary> sources) const = 0;
};

/// How many of a live source's frames had their records sent, and then died with a worker before
/// they reached an output whose frames end before `next_frame`.
std::uint64_t frames_lost_with_worker(const SourceSummary& source, std::int64_t next_frame);

/// For Sink::losses.
std::map<std::string, std::uint64_t> losses_of(const fs::path& target, std::uint64_t lost);

} // namespace kernhost
