#pragma once

#include "core/files.hpp"

namespace kernhost {

/// After a failed write: cuts off the fragment that is not whole, and removes a file that has no
/// other. It leaves anything but a regular file alone, and reports no error.
void keep_whole_fragments(const fs::path& file) noexcept;

} // namespace kernhost
