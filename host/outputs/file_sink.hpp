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
    [[nodiscard]] virtual std::vector<EarlierResults>
    earlier_results(std::span<const SourceSummary> sources) const = 0;
};

} // namespace kernhost
