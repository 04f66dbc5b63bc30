#pragma once

#include "compile/backend.hpp"

#include <memory>

namespace kernhost {

/// Compiles kernels for the cpu device with the machine's own C++ compiler. In the debug mode
/// they check each memory access.
std::unique_ptr<CompilerBackend> make_cpu_backend();

} // namespace kernhost
