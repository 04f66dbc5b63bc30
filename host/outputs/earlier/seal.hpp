#pragma once

#include "core/files.hpp"

// A finished file's hash, kept in an extended attribute, for formats that have no room for a mark.
// Where a file system has no such attributes, no file has a seal.

namespace kernhost {

void seal(const fs::path& file);
void remove_seal(const fs::path& file);
/// Whether the file has a seal, and other bytes than when it was sealed.
bool has_broken_seal(const fs::path& file);

} // namespace kernhost
