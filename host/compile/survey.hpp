#pragma once

#include "compile/includes.hpp"

// `bundle` learns a pipeline's kernels by loading it in other processes, with KERNHOST_SURVEY
// naming a folder in which each of them notes what it compiles.

namespace kernhost {

std::optional<fs::path> survey_folder();

/// Writes KEY.source, and a file *.includes with the paths that it read, each ended by a zero byte.
void note_source(const fs::path& survey, const ResolvedSource& source);

std::vector<ResolvedSource> noted_sources(const fs::path& survey);

} // namespace kernhost
