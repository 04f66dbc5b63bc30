#pragma once

#include "core/files.hpp"

namespace kernhost {

bool has_picture_extension(const fs::path& file);

/// Whether `uri` has glob characters and is not the name of something that exists.
bool is_glob(const std::string& uri);

/// The files that a source would read, in order: a folder's or a glob's pictures, or the one file
/// that it names. Empty for anything else.
std::vector<fs::path> source_files(const std::string& uri);

} // namespace kernhost
