#include "outputs/earlier/holding.hpp"

#include "core/error.hpp"

#include <algorithm>

namespace kernhost {

Intent Intent::of(const SourceSummary& source) { return of(std::span(&source, 1)); }

Intent Intent::of(std::span<const SourceSummary> sources) {
    return {.live = std::ranges::any_of(sources, &SourceSummary::live),
            .resumed = std::ranges::any_of(sources, &SourceSummary::resumed),
            .overwrites = std::ranges::any_of(sources, &SourceSummary::overwrites)};
}

bool goes_on_from(const fs::path& file, Holding holding, const Intent& intent) {
    std::string_view reason;
    switch (holding) {
    case Holding::nothing: return false;
    case Holding::file_results: return intent.resumed;
    case Holding::live_results:
        if (intent.live && (intent.resumed || !intent.overwrites)) return true;
        reason = "holds a live source's results, which cannot be made again";
        break;
    case Holding::edited_results:
        if (intent.resumed) return true;
        reason = "has been changed since kernhost wrote it";
        break;
    case Holding::foreign: reason = "is already there, and is not marked as kernhost's"; break;
    }
    if (intent.overwrites) return false;
    throw InputError("{}: {}; choose another output, or give --overwrite to replace it",
                     file.string(), reason);
}

bool is_result(Holding holding) {
    return holding != Holding::nothing && holding != Holding::foreign;
}

bool is_stream(const fs::path& path) {
    std::error_code absent;
    const auto status = fs::status(path, absent);
    return path == "-" || fs::is_character_file(status) || fs::is_fifo(status);
}

bool holds_nothing(const fs::path& path) {
    std::error_code absent;
    return !fs::exists(path, absent) || is_stream(path) || fs::file_size(path, absent) == 0;
}

void remove_result(const fs::path& file) {
    std::error_code failure;
    fs::remove(file, failure);
    if (failure) throw InputError("{}: cannot be replaced: {}", file.string(), failure.message());
}

} // namespace kernhost
