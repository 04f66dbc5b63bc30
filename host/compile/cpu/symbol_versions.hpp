#pragma once

#include <string>

namespace kernhost::cpu {

/// Lets a module load under an older glibc than it was linked with. The link ties `exp` and the
/// like to their newest versions, though a kernel is served as well by any.
void forget_symbol_versions(std::string& image);

} // namespace kernhost::cpu
