#pragma once

#include "results/sink.hpp"

// The rule for what becomes of the files that an output finds in its place.

namespace kernhost {

enum class Holding : std::uint8_t {
    /// No file, an empty one, a pipe or a device.
    nothing,
    file_results,
    live_results,
    /// kernhost wrote it, and somebody has changed it since.
    edited_results,
    foreign,
};

/// What a run is about to write to a file. See SourceSummary.
struct Intent {
    bool live = false;
    bool resumed = false;
    bool overwrites = false;

    static Intent of(const SourceSummary& source);
    /// For a file that several sources share.
    static Intent of(std::span<const SourceSummary> sources);
};

/// True if the run keeps what the file holds and goes on after it, and false if it replaces it.
/// Throws InputError if it may do neither.
bool goes_on_from(const fs::path& file, Holding holding, const Intent& intent);

/// Whether the holding is a file that kernhost made, whatever has become of it since.
bool is_result(Holding holding);

/// Standard output, a pipe or a device.
bool is_stream(const fs::path& path);

/// Whether there is neither a file with bytes in it nor a folder.
bool holds_nothing(const fs::path& path);

/// Throws InputError.
void remove_result(const fs::path& file);

} // namespace kernhost
