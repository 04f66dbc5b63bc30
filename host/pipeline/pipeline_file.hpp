#pragma once

#include "core/runtime_layout.hpp"
#include "pipeline/spec.hpp"

namespace kernhost {

/// Reads a YAML file, a shipped pipeline by name, or a script as a pipeline of that one stage.
/// Throws InputError with the file and the line.
PipelineSpec read_pipeline(const std::string& pipeline, const RuntimeLayout& layout,
                           const std::shared_ptr<Snapshot>& snapshot);

/// A user's script, relative to `folder`, or a shipped one by name. Throws InputError.
ScriptSpec find_script(const std::string& script, const fs::path& folder,
                       const RuntimeLayout& layout, Snapshot& snapshot);

/// Throws InputError, led by `origin`, unless the name is tf32, fp32 or fp16.
Precision parse_precision(std::string_view name, std::string_view origin);

/// Expands "~" and starts a relative path at `folder`.
fs::path resolve_path(const std::string& path, const fs::path& folder);

/// A source as the user wrote it; a relative path starts at `folder`.
SourceSpec make_source(const std::string& uri, const fs::path& folder);

} // namespace kernhost
