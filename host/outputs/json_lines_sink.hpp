#pragma once

#include "pipeline/sink.hpp"

namespace kernhost {

/// Writes each record as a line. A `target` of "-" is standard output.
std::unique_ptr<Sink> make_json_lines_sink(const fs::path& target);

} // namespace kernhost
