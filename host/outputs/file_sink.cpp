#include "outputs/file_sink.hpp"

#include "outputs/output_files.hpp"

namespace kernhost {

Place place_of(const fs::path& file) {
    if (is_stream(file)) return {};
    const auto resolved = resolved_path(file);
    return {.folder = resolved.parent_path(), .names = {resolved.filename()}};
}

std::uint64_t frames_lost_with_worker(const SourceSummary& source, std::int64_t next_frame) {
    const bool has_lost = source.live && source.resumed && source.frames_sent > next_frame;
    return has_lost ? source.frames_sent - next_frame : 0;
}

std::map<std::string, std::uint64_t> losses_of(const fs::path& target, std::uint64_t lost) {
    if (lost == 0) return {};
    return {{target, lost}};
}

} // namespace kernhost
