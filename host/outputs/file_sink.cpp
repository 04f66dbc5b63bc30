#include "outputs/file_sink.hpp"

#include "media/output_files.hpp"

namespace kernhost {

Place place_of(const fs::path& file) {
    if (is_stream(file)) return {};
    const auto resolved = resolved_path(file);
    return {.folder = resolved.parent_path(), .names = {resolved.filename()}};
}

} // namespace kernhost
