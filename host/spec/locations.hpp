#pragma once

#include "core/runtime_layout.hpp"
#include "spec/spec.hpp"

// Where the things that a user names are.

namespace kernhost {

/// Expands "~" and starts a relative path at `folder`.
fs::path resolve_path(const std::string& path, const fs::path& folder);

/// Makes the output's own path, or those in a server's options, start at `folder`.
std::string resolve_output(std::string target, const fs::path& folder);

/// A source as the user wrote it; a relative path starts at `folder`.
SourceSpec make_source(const std::string& uri, const fs::path& folder);

/// A user's script, relative to `folder`, or a shipped one by name. Throws InputError.
ScriptSpec find_script(const std::string& script, const fs::path& folder,
                       const RuntimeLayout& layout, Snapshot& snapshot);

/// A user's pipeline file, or a shipped one by name. Throws InputError.
fs::path find_pipeline(const std::string& pipeline, const RuntimeLayout& layout);

} // namespace kernhost
