#pragma once

#include "outputs/segments.hpp"
#include "pipeline/sink.hpp"

namespace kernhost {

/// Writes each record as a line. A `target` of "-" is standard output.
std::unique_ptr<Sink> make_json_lines_sink(const fs::path& target, const Rotation& rotation = {});

} // namespace kernhost
