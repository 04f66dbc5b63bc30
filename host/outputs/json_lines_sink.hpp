#pragma once

#include "outputs/file_sink.hpp"
#include "outputs/segments.hpp"

namespace kernhost {

/// Writes each record as a line. A `target` of "-" is standard output.
std::unique_ptr<FileSink> make_json_lines_sink(const fs::path& target,
                                               const Rotation& rotation = {});

} // namespace kernhost
