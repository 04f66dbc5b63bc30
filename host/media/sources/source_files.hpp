#pragma once

#include "core/files.hpp"

namespace kernhost {

bool has_picture_extension(const fs::path& file);

/// A folder's or a glob's pictures that a user would expect to be read, and that cannot be. One
/// that has a readable copy beside it, as IMG_1.HEIC has in IMG_1.jpg, does not count.
std::vector<fs::path> pictures_of_other_kinds(const std::string& uri);

/// Whether `uri` has glob characters and is not the name of something that exists.
bool is_glob(const std::string& uri);

/// The files that a source would read, in order: a folder's or a glob's pictures, or the one file
/// that it names. Empty for anything else.
std::vector<fs::path> source_files(const std::string& uri);

} // namespace kernhost
