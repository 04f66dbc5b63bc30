#pragma once

#include "core/files.hpp"

namespace kernhost {

/// The folder for unpacked runtimes and compiled kernels, made if need be: KERNHOST_CACHE, else
/// the user's cache folder, else a private folder under the temporary one. Code is run from it, so
/// one that another user can write is refused with an InputError.
fs::path cache_folder();

} // namespace kernhost
