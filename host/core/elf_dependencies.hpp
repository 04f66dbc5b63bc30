#pragma once

#include "core/files.hpp"

namespace kernhost {

/// The sonames that a 64-bit shared library needs, without loading it. Empty if it is not one.
std::vector<std::string> needed_libraries(const fs::path& library);

} // namespace kernhost
