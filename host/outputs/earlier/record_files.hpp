#pragma once

#include "outputs/earlier/holding.hpp"
#include "outputs/output_claim.hpp"

#include <functional>

// Reads back the JSON Lines that kernhost wrote. Only the start of a line is parsed, since a file
// may have gigabytes.

namespace kernhost {

/// Calls `use` with each line, its line feed included if it has one, until that returns false.
void for_each_line(const fs::path& file, const std::function<bool(std::string_view)>& use);

/// The highest `track_id` in a line of JSON, or 0.
std::int64_t highest_track_id_in(std::string_view line);

Holding holding_of_records(const fs::path& file);

/// Makes the file end with a whole line: it cuts off the start of a record, and ends any other
/// line.
void mend_last_line(const fs::path& file);

/// What a run that goes on keeps of an output's files.
struct KeptRecords {
    /// `files` are the output's one file, or its segments in order.
    KeptRecords(std::span<const fs::path> files, std::span<const SourceSummary> sources);

    /// `frames_kept` is empty for a source that has no record.
    BySource<EarlierResults> by_source;
    /// How many of the files hold records that are kept, and how many bytes the last of those has.
    std::size_t file_count = 0;
    std::uint64_t last_size = 0;
    /// The time of each source's first record in that file.
    BySource<double> first_times;
};

} // namespace kernhost
