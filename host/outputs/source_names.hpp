#pragma once

#include "outputs/output_files.hpp"
#include "results/sink.hpp"

// What outputs make of the list of sources.

namespace kernhost {

/// Stands for a source's short name in a topic or a server's path.
constexpr std::string_view source_placeholder = "{source}";

/// As file_name_parts gives them.
BySource<std::string> short_names(std::span<const SourceSummary> sources);

std::string with_source(std::string pattern, std::string_view short_name);

InputFiles input_files(std::span<const SourceSummary> sources);

} // namespace kernhost
