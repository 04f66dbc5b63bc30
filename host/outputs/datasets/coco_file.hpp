#pragma once

#include "outputs/earlier/holding.hpp"
#include "outputs/frame_names.hpp"
#include "outputs/output_claim.hpp"

#include <unordered_set>

namespace kernhost {

/// A file of COCO results is "[", then each result on a line of its own, then this.
constexpr std::string_view coco_ending = "\n]\n";

/// What a file of COCO results holds.
struct CocoFile {
    CocoFile(const fs::path& path, std::span<const SourceSummary> sources, const FrameNames& names);

    Holding holding = Holding::nothing;
    /// It lacks its ending, as after a kill in the middle of a write.
    bool is_torn = true;
    /// Where the last frame that has all its results ends.
    std::uint64_t whole_bytes = 0;
    /// As they are written, for the frames within those bytes that are not a live source's.
    std::unordered_set<std::string> image_ids;
    /// What it holds of live sources.
    BySource<EarlierResults> by_source;
};

/// Rewrites the file with only the results whose image ids are not among those of `file`, and
/// returns what `whole_bytes` then is. Throws Error.
std::uint64_t keep_only_live_results(const fs::path& path, const CocoFile& file);

} // namespace kernhost
